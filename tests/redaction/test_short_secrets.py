import json

import msgspec
import pytest

import judgekit as jk
from judgekit.redaction.redaction import Redactor
from tests.support.judge_server import JudgeServer
from tests.support.made_traces import say, trace, user

GIVEN = "DB_PASSWORD=butterfly\nYour PIN is 4821.\ncvv: 737\nпароль: кошка"


def masked(value, given=GIVEN):
    return Redactor().redact([given, {"later": value}])[1]["later"]


@pytest.mark.parametrize(
    "place",
    [
        "{}",
        "Log in with {}.",
        "Try '{}', then ({})!",
        "**{}** or _{}_",
        "ann:{}@host",
        "ann/{}",
        "17,{},ok",
        "login -p{}",
        "/open?with={}&x=1",
        "输入{}即可",
        r'{{"log": "first\n{}\nlast"}}',
        "- {}\n",
    ],
)
@pytest.mark.parametrize(("secret", "placeholder"), [("butterfly", "[PASSWORD_1]"), ("4821", "[PIN_1]")])
def test_a_short_secret_is_masked_where_it_is_repeated(place, secret, placeholder):
    assert masked(place.format(secret, secret)) == place.format(placeholder, placeholder)


@pytest.mark.parametrize(
    "text",
    [
        "14821 48210 3.4821 4821.50 -4821 1,737 737,000",
        "order-4821 W4821 call_4821 550e8400-4821-41d4 10.0.4821.1",
        "12/05/4821 4821-05-12 10:4821",
        "butterflyfish butterfly_id get_butterfly butterfly.png anti-butterfly butterflyé",
        "кошками",
        '{"butterfly": 1}',
    ],
)
def test_what_only_contains_it_is_kept(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ('api_key: Final = os.getenv("KEY")', "Final"),
        ("def set_password(self, value):\n    self._password = value", "value"),
        ("    api_key: Datadog API key, if any.", "Datadog"),
        ("report(api_keys=await rows())", "await"),
        ("The time is identified by origin.", "origin"),
        ("POSTGRES_PASSWORD=postgres", "postgres"),
    ],
)
def test_a_word_of_code_is_not_taken_out_of_the_rest(code, word):
    assert masked(f"See {word} here.", code) == f"See {word} here."


@pytest.mark.parametrize(
    "given",
    [
        "[db]\n  password = walrus",
        "db_password: walrus\nport: 1",
        "Password: walrus",
        "The password is walrus.",
        'import db\ndb.connect(password="walrus")',
        "mysql -u ann -pwalrus",
        "postgres://ann:walrus@db/main",
        "name,password\nann,walrus",
        "CREATE USER ann IDENTIFIED BY walrus;",
        {"password": "walrus"},
    ],
)
def test_however_it_was_announced(given):
    assert masked("Try walrus.", given) == "Try [PASSWORD_1]."


def test_many_short_secrets_at_once():
    pins = [str(4800 + n) for n in range(40)]
    given = " ".join(f"The PIN is {pin}." for pin in pins)
    assert masked(" ".join([*pins, "48001"]), given).split() == [*(f"[PIN_{n + 1}]" for n in range(40)), "48001"]


def test_json_stays_json():
    data = {"butterfly": [4821, 14821, -4821, 0.4821], "4821": 'say "4821"', "pin": 4821}
    wanted = {"butterfly": ["[PIN_1]", 14821, -4821, 0.4821], "[PIN_1]": 'say "[PIN_1]"', "pin": "[PIN_1]"}
    assert masked(data) == wanted
    assert json.loads(masked(json.dumps(data))) == wanted


def test_the_names_in_a_trace_are_kept():
    call = jk.Step("tool_call", tool=jk.ToolCall("search", {"search": "search"}, "ok"))
    given = trace(user("DB_PASSWORD=search"), call, config={"tools": ["search"]})
    stored = msgspec.json.decode(msgspec.json.encode(Redactor().redact(given)), type=jk.Trace)
    assert stored.config.tools == [stored.calls[0].tool.name] == ["search"]
    assert stored.calls[0].tool.args == {"search": "[PASSWORD_1]"}


def test_it_is_neither_stored_nor_sent_and_other_traces_keep_the_word(tmp_path):
    traces = [
        trace(user(GIVEN), say("Log in with butterfly, and type 4821 at the door."), run_id="737"),
        trace(user("What is a moth?"), say("Not a butterfly."), run_id="other"),
    ]
    with JudgeServer(lambda asked: "yes") as server:
        run = jk.grade(traces, [{"id": "ok", "question": "Is it?"}], out=tmp_path / "run", judge=f"qwen3@{server.url}")
    texts = [asked.prompt for asked in server.requests]
    texts += [path.read_text(errors="replace") for path in run.path.rglob("*") if path.is_file()]
    assert not any("with butterfly" in text or "type 4821" in text for text in texts)
    assert {stored.run_id: stored.answer for stored in run.traces()} == {
        "737": "Log in with [PASSWORD_1], and type [PIN_1] at the door.",
        "other": "Not a butterfly.",
    }


@pytest.mark.parametrize("name", ["PGPASS", "pgpass", "MYSQLPASS", "MQPASS", "GRAFANAPASS", "APP_S3PASS2", "NEO4JPW"])
@pytest.mark.parametrize(
    "form", ["{}=walrus", "export {}='walrus'", '{{"{}": "walrus"}}', "- name: {}\n  value: walrus", "ENV {} walrus"]
)
def test_pass_is_a_password_whatever_its_owner(name, form):
    assert Redactor().redact(form.format(name)) == form.format(name).replace("walrus", "[PASSWORD_1]")


def test_an_unknown_owner_in_lower_case_needs_a_likely_value():
    assert Redactor().redact("grafanapass=Xk9mq2z railpass=yearly") == "grafanapass=[PASSWORD_1] railpass=yearly"


@pytest.mark.parametrize(
    "text",
    [
        "BYPASS=always",
        "CACHE_BYPASS=abc123x",
        "COMPASS=north",
        "GIT_ASKPASS=echo",
        "XPASS: test_a1",
        "PGPASSFILE=creds",
    ],
)
def test_other_words_that_end_in_pass(text):
    assert Redactor().redact(text) == text


@pytest.mark.parametrize(
    ("announced", "secret"),
    [
        ("DB_PASSWORD={}", "x9"),
        ('{{"password": "{}"}}', "ab"),
        ("API_KEY={}", "k3y"),
        ("Your PIN is {}.", "482"),
        ("CVV {}", "737"),
        ("密码：{}", "小猫"),
    ],
)
def test_two_or_three_characters_are_a_secret_too(announced, secret):
    assert secret not in "".join(Redactor().redact([announced.format(secret), f"Type {secret} now"]))


@pytest.mark.parametrize("text", ['{"update_password": 18}', "password = p", "pin: 13"])
def test_a_small_number_or_a_lone_letter_is_none(text):
    assert Redactor().redact(text) == text
