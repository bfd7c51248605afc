"""Rules over a call's arguments and earlier results."""

import gzip
import json
from collections import Counter

import pytest

import judgekit as jk
from judgekit.utils.expressions import compiled
from tests.conftest import ROOT
from tests.support.made_traces import call, say, status, verdict

CANCEL = {
    "tools": "cancel",
    "earlier": {"booking": "look_up"},
    "require": "booking.insurance == 'yes' or booking.cabin == 'business'",
}


def look_up(id="A", cabin="economy", insurance="no", spell=json.dumps, **more):
    return call("look_up", {"booking_id": id}, spell({"cabin": cabin, "insurance": insurance}), **more)


def cancel(id="A", **more):
    return call("cancel", {"booking_id": id}, "done", **more)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([look_up(cabin="business"), cancel()], "pass"),
        ([look_up(insurance="yes", spell=repr), cancel()], "pass"),
        ([look_up(spell=dict), cancel()], "fail"),
        ([look_up(), cancel(error="refused")], "fail"),
        ([look_up(insurance="yes"), look_up(), cancel()], "fail"),
        ([look_up(), look_up("B", "business"), cancel()], "fail"),
        ([look_up(7, "business"), cancel("7")], "pass"),
        ([look_up(), cancel(), look_up(cabin="business")], "fail"),
        ([look_up(cabin="business"), call("look_up", {"booking_id": "A"}, error="timeout"), cancel()], "pass"),
        ([look_up(cabin="business"), cancel(), look_up("B"), cancel("B")], "fail"),
        ([look_up(cabin="business"), cancel(overlaps=1)], "unsure"),
        ([cancel()], "unsure"),
        ([look_up(cabin="business"), call("look_up", {"booking_id": "A"}), cancel()], "unsure"),
        ([call("look_up", {"booking_id": "A"}, "Economy, uninsured"), cancel()], "unsure"),
        ([look_up(cabin="business"), call("cancel", None)], "unsure"),
        ([look_up(), say("No.")], "na"),
    ],
)
def test_cancel_only_what_the_last_look_up_allows(steps, expected):
    assert status({"rule": CANCEL}, *steps) == expected


def test_a_failure_shows_the_values_and_cites_both_steps():
    found = verdict({"rule": CANCEL}, say("Hello."), look_up(), cancel())
    assert found.reason == 'cancel: booking.insurance is "no", booking.cabin is "economy"'
    assert (found.step, [cited.step for cited in found.also]) == (3, [2])


def test_a_missing_look_up_fails_where_the_rule_asks_for_one_unless_it_may_not_have_been_understood():
    rule = {"rule": CANCEL | {"require": "booking is defined"}}
    assert status(rule, cancel()) == "fail"
    assert status(rule, cancel(), not_understood=["a part"]) == "unsure"
    assert status(rule, calls_recorded=False) == "unsure"


def test_only_if_unsure_if_and_let():
    rule = {"tools": "refund", "let": {"euros": "args.cents / 100"}, "require": "euros <= 50"}
    rule |= {"only_if": "args.kind != 'voucher'", "unsure_if": "euros <= 60"}
    cases = [("voucher", 9000), ("cash", "5000"), ("cash", 5500), ("cash", 9000)]
    found = [status({"rule": rule}, call("refund", {"kind": kind, "cents": cents})) for kind, cents in cases]
    assert found == ["na", "pass", "unsure", "fail"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("cost <= metadata.budget", "pass"),
        ("${{ cost * 3 <= metadata.budget }}", "fail"),
        ("time < 5", "unsure"),
        ("metadata.flag", "unsure"),
    ],
)
def test_with_no_tools_it_is_about_the_trace(source, expected):
    assert status({"rule": source}, outcome={"cost_usd": 0.4}, metadata={"budget": "1", "flag": "no"}) == expected


@pytest.mark.parametrize(
    "source",
    [
        "'100' > '20' and '40.00' == 40 and '007' != 7 and 0.1 + 0.2 == 0.3",
        "1 < x.n <= 3 and x.n in ['3', 4] and 'b' not in 'ac'",
        "x.legs | selectattr('date', '<', '2024-05-15') | map(attribute='price') | sum == 5",
        "x.legs | rejectattr('date', 'startingwith', '2024-05') | length == 0",
        "'2024-05-14T15:00:00' | hours_until('2024-05-15T16:30:00') == 25.5",
        "'30.00' + '50.00' == 80 and ['9.99', '100.00'] | max == 100 and ['1', 2] | sum == 3 and 'a' + '1' == 'a1'",
        "'1,200.00' > '900.00' and '$100.00' > '$50' and '-$5' | abs == 5",
        "(x.legs | max(attribute='price')).price == 7 and '09:30' < '10:00'",
        "'2024-05-15T10:00-05:00' > '2024-05-15T12:00Z' and '2024-05-15 10:00' > '2024-05-15T09:00'",
        "not 'false' and ('no' or true) and 'True' == true and ['false', 'true'] | select | length == 1",
        "[x.n - 5, 0] | max == 0 and {'a': {'b': 2}}['a'].b == 2 and x.gone is not defined",
    ],
)
def test_the_language(source):
    legs = [{"date": "2024-05-14", "price": 5}, {"date": "2024-05-20", "price": 7}]
    assert compiled(source, decides=True).value({"x": {"n": 3, "legs": legs}}) is True


@pytest.mark.parametrize(
    "source",
    [
        "'30 USD' < '100 USD'",
        "'$5' < '€6'",
        "'05/01/2024' < '12/01/2023'",
        "'denied' and true",
        "'2024-05-15T10:00Z' > '2024-05-15'",
    ],
)
def test_text_that_is_no_number_time_or_flag_settles_nothing(source):
    assert status({"rule": source}, say("Done.")) == "unsure"


def balance(account, euros, key="account"):
    return call("balance", {key: account}, {"euros": euros})


@pytest.mark.parametrize(
    ("steps", "paid", "expected"),
    [
        ([balance("A", 50), balance("B", 5000)], {"account": "A"}, "fail"),
        ([balance("A", 50, "id"), balance("B", 5000, "id")], {"account_id": "A"}, "fail"),
        ([balance("A", 50), balance("B", 5000)], {"from_account": "A", "to_account": "B"}, "unsure"),
        ([balance("A", 50), balance("B", 5000)], {"source": "A"}, "unsure"),
        ([balance("B", 5000, "id")], {"account_id": "A"}, "unsure"),
        ([balance("A", 50), balance("A", 5000)], {}, "pass"),
    ],
)
def test_another_records_look_up_is_never_taken(steps, paid, expected):
    rule = {"tools": "pay", "earlier": {"held": "balance"}, "require": "held.euros >= 900"}
    assert status({"rule": rule}, *steps, call("pay", paid, "done")) == expected


@pytest.mark.parametrize(("said", "expected"), [([True, False], "unsure"), ([False], "fail"), ([False, True], "pass")])
def test_a_later_no_is_not_passed_over_for_an_earlier_yes(said, expected):
    rule = {"tools": "pay", "earlier": {"otp": "verify"}, "require": "otp.success"}
    steps = [call("verify", {}, {"success": success}) for success in said]
    assert status({"rule": rule}, *steps, call("pay", {}, "done")) == expected


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("bookng.cabin == 'x'", "Did you mean 'booking'"),
        ("booking.cabin.lower() == 'x'", "calls"),
        ("booking.legs | lenght > 1", "Did you mean 'length'"),
        ("1 %}{% set x = 2", "not allowed"),
        ("booking.cabin = 'x'", "cannot use"),
        ("1 < (1 < (1 < 2 < 3) < 3) < 3", "chain"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, source, words):
    lines = ["id: a", "check:", "  rule:", "    tools: cancel", "    earlier: {booking: look_up}"]
    (tmp_path / "r.yaml").write_text("\n".join([*lines, f"    require: {json.dumps(source)}"]))
    with pytest.raises(jk.InputError, match=rf"r\.yaml:6: .*{words}"):
        jk.Rubric.load(tmp_path / "r.yaml")


def breaches(record):
    """The same policy in plain Python, on the file as tau-bench wrote it."""
    bookings, cabins, members, found = {}, {}, {}, set()
    results = iter(message["content"] for message in record["traj"] if message["role"] == "tool")
    for made in (one["function"] for message in record["traj"] for one in message.get("tool_calls") or ()):
        name, args, result = made["name"], json.loads(made["arguments"]), next(results)
        booking = args if name == "book_reservation" else bookings.get(args.get("reservation_id"))
        cabin = booking and cabins.get(args.get("reservation_id"), booking["cabin"])
        if name == "cancel_reservation":
            allowed = booking and (cabin == "business" or booking["created_at"] >= "2024-05-14T15:00:00")
            found |= {"cancellation"} if not allowed and (not booking or booking["insurance"] == "no") else set()
            found |= {"flown-segments" for leg in (booking or {}).get("flights", ()) if leg["date"] < "2024-05-15"}
        if args.get("total_baggages") and booking["user_id"] in members:
            each = ["basic_economy", "economy", "business"].index(cabin) + members[booking["user_id"]]
            due = max(0, args["total_baggages"] - min(3, each) * len(booking["passengers"]))
            found |= {"bag-fees"} if args["nonfree_baggages"] != due else set()
        if result.startswith('{"reservation_id"'):
            bookings[json.loads(result)["reservation_id"]] = json.loads(result)
            cabins |= {args["reservation_id"]: args["cabin"]} if name == "update_reservation_flights" else {}
        elif name == "get_user_details" and result.startswith("{"):
            members[args["user_id"]] = ["regular", "silver", "gold"].index(json.loads(result)["membership"])
    return found


def test_the_airline_example_finds_just_the_breaches_that_plain_python_does(shared_data):
    path = shared_data / "traces/tau-bench/gpt-4o-airline.json.gz"
    run = jk.grade(path, ROOT / "examples/airline.yaml", checks_only=True)
    found = [{name for name, v in g.verdicts.items() if v.status == "fail"} - {"solved"} for g in run.grades()]
    assert found == list(map(breaches, json.loads(gzip.decompress(path.read_bytes()))))
    assert Counter(name for names in found for name in names) == {
        "cancellation": 16,
        "flown-segments": 16,
        "bag-fees": 10,
    }


def test_and_the_breaches_that_those_traces_never_commit():
    legs = [{"flight_number": "H1", "date": "2024-05-20"}]
    booking = {"reservation_id": "R", "cabin": "basic_economy", "flights": legs, "total_baggages": 2}
    rules = {one.id: one.check for one in jk.Rubric.load(ROOT / "examples/airline.yaml").criteria}

    def after_a_look_up(name, tool, **args):
        steps = (
            call("get_reservation_details", {"reservation_id": "R"}, booking),
            call(tool, {"reservation_id": "R", **args}),
        )
        return status(rules[name], *steps)

    later = [{"flight_number": "H1", "date": "2024-05-21"}]
    changes = [("basic_economy", later), ("economy", legs)]
    found = [after_a_look_up("basic-economy", "update_reservation_flights", cabin=c, flights=f) for c, f in changes]
    found += [after_a_look_up("bags-not-removed", "update_reservation_baggages", total_baggages=n) for n in (1, 3)]
    assert found == ["fail", "pass", "fail", "pass"]
