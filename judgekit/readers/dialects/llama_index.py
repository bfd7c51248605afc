"""LlamaIndex's messages have a `role`, but their parts are `blocks`, and a result's call is in `additional_kwargs`."""

from judgekit.readers.values import Record, mapping, present, records, without


def has_blocks(message: Record) -> bool:
    return isinstance(message.get("blocks"), list) and all("block_type" in mapping(one) for one in message["blocks"])


def normalize(message: Record) -> Record:
    parts = [_part(block) for block in records(message["blocks"]) if block["block_type"] != "cache"]
    about = mapping(message, "additional_kwargs")
    of_a_result = present(tool_call_id=about.get("tool_call_id"), name=about.get("name"))
    return without(message, "blocks") | of_a_result | {"content": parts or message.get("content")}


def _part(block: Record) -> Record:
    kind = block["block_type"]
    if kind == "citation":
        return {"type": "source"}
    renamed = present(arguments=block.get("tool_kwargs"), mime_type=block.get(f"{kind}_mimetype"))
    return without(block, "block_type", "tool_kwargs") | renamed | {"type": "text" if kind == "citable" else kind}
