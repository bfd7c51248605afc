import pytest

from judgekit import InputError
from tests.support.benching import failures, play, write

CONTRACT = """
    principal: {tenant: acme}
    contract:
      - call: {get_order: {order_id: A17}}
        returns: {refunds: 0}
        schema: {required: [tenant]}
        isolated_from: {tenant: globex}
      - call: {refund: {order_id: A17, amount: -1}}
        rejected: true
      - call: {refund: {order_id: A17, amount: 40}}
        idempotent_on: {get_order: {order_id: A17}}
"""
TOOLS = """
    orders = {"A17": {"tenant": "acme", "refunds": 0}}

    def get_order(order_id, principal):
        if orders[order_id]["tenant"] != principal["tenant"]:
            raise PermissionError(order_id)
        return orders[order_id]

    async def refund(order_id, amount):
        if amount < 0:
            raise ValueError(amount)
        orders[order_id]["refunds"] = 1
"""


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("", "", set()),
        ("raise PermissionError(order_id)", "pass", {"contract-isolation"}),
        ('"] = 1', '"] += 1', {"contract-idempotency"}),
        ('orders[order_id]["refunds"] = 1', "pass", {"contract-idempotency"}),
        ("raise ValueError(amount)", "return 'done'", {"contract-schema"}),
        ("return orders[order_id]", "return {'refunds': orders[order_id]['refunds']}", {"contract-schema"}),
        ('"acme"', '"initech"', {"contract-result", "contract-idempotency"}),
        ("def refund", "def misnamed", {"ended-cleanly"}),
    ],
)
def test_each_broken_promise_fails_its_own_criterion(tmp_path, old, new, broken):
    ((_, grade),) = play(tmp_path, CONTRACT, None, tools=write(tmp_path / "shop.py", TOOLS.replace(old, new)))
    assert set(failures(grade)) == broken
    assert grade.outcome == ("fail" if broken else "pass")


def test_a_contract_cannot_name_the_code_it_calls(tmp_path):
    with pytest.raises(InputError, match="--tools"):
        play(tmp_path, CONTRACT)


def test_a_contract_reaches_only_functions_that_the_file_defines(tmp_path):
    tools = write(tmp_path / "shop.py", "from os import mkdir\nfrom subprocess import run\n")
    ((trace, _),) = play(
        tmp_path, f"contract: [{{call: {{run: {{args: [touch, {tmp_path}/made]}}}}}}]", None, tools=tools
    )
    assert "defines no tool 'run'" in trace.outcome.error
    assert not (tmp_path / "made").exists()


def test_a_number_from_numpy_is_a_number(tmp_path):
    tools = write(tmp_path / "shop.py", "import numpy\ndef total(): return {'sum': numpy.int64(40)}")
    ((_, grade),) = play(tmp_path, "contract: [{call: total, returns: {sum: 40}}]", None, tools=tools)
    assert grade.outcome == "pass"
