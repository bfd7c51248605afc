"""A judge that is reached through files, for a model with no API: write the prompts out, and read its replies in."""

import json
import re
from collections import Counter
from itertools import takewhile

from judgekit.utils.files import fingerprint
from tests.support.judge_server import JudgeServer, Reply

_FILE_CHARS = 80_000
_OTHER_TASK = re.compile(r'Answered "\w+"\.')
_SECOND_ORDER, _FIRST_ORDER = 'Options: "no" or "yes"', 'Options: "yes" or "no"'


class OfflineJudge(JudgeServer):
    """Replies come from each `answers*.jsonl` under `folder`: a reply on each line, with its prompt's `id` added.

    Only the first order is written out, and its reply stands for both. What has no reply is answered `unclear`.
    """

    def __init__(self, folder):
        super().__init__(self._reply)
        lines = (line for path in sorted(folder.rglob("answers*.jsonl")) for line in path.read_text().splitlines())
        self._replies = {reply.pop("id"): reply for reply in map(json.loads, filter(str.strip, lines))}
        self._unanswered = {}

    def _reply(self, asked):
        system = "".join(message["content"] for message in asked.body["messages"][:-1])
        prompt = asked.prompt.replace(_SECOND_ORDER, _FIRST_ORDER)
        key = fingerprint(system, prompt)[:8]
        if key not in self._replies:
            self._unanswered[key] = system, prompt
            return "unclear"
        text = json.dumps(self._replies[key])
        return Reply(text, output_tokens=len(text) // 4)

    def write_unanswered(self, stem, containing=""):
        """Write the prompts that have lacked a reply since the last call, and return how many there are."""
        prompts = {key: both for key, both in sorted(self._unanswered.items()) if containing in both[1]}
        self._unanswered.clear()
        for old in stem.parent.glob(f"{stem.name}-[0-9]*.txt"):
            old.unlink()
        pages = [""]
        for block in _blocks(prompts) if prompts else ():
            if len(pages[-1]) + len(block) > _FILE_CHARS:
                pages.append("")
            pages[-1] += block + "\n\n"
        for number, page in enumerate(filter(None, pages), 1):
            stem.parent.mkdir(parents=True, exist_ok=True)
            stem.with_name(f"{stem.name}-{number:02}.txt").write_text(page)
        return len(prompts)


def _blocks(prompts):
    """The prompts word for word, but with what they share given once."""
    (system,) = {system for system, _ in prompts.values()}
    yield f"======== SYSTEM MESSAGE of the next {len(prompts)} prompts\n{system}"
    by_line = zip(*(prompt.split("\n") for _, prompt in prompts.values()), strict=False)
    opening = "\n".join(lines[0] for lines in takewhile(lambda lines: len(set(lines)) == 1, by_line))
    yield f"======== EACH OF THEM OPENS WITH\n{opening}"
    parts = {key: prompt[len(opening) :].rpartition("</record>") for key, (_, prompt) in prompts.items()}
    seen = Counter(paragraph for *_, rest in parts.values() for paragraph in rest.split("\n\n"))
    rulings = [paragraph for paragraph, times in seen.items() if times > 1 and _OTHER_TASK.match(paragraph)]
    names = {paragraph: f"{{R{number}}}" for number, paragraph in enumerate(rulings, 1)}
    for paragraph, name in names.items():
        yield f"======== {name} STANDS FOR\n{paragraph}"
    for key, (record, end, rest) in parts.items():
        rest = "\n\n".join(names.get(paragraph, paragraph) for paragraph in rest.split("\n\n"))
        yield f"======== PROMPT {key}{record}{end}" + rest.replace("}\n\n{R", "} {R")
