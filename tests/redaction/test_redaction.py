import json

import pytest

from judgekit import InputError
from judgekit.redaction.redaction import Redactor
from judgekit.redaction.scanner import find

# Put together here, so that no scanner takes this file for a leak.
SECRETS = [
    "sk-" + "ant-api03-" + "aB3" * 12,
    "sk-" + "aB3" * 16,
    "AKIA" + "J7" * 8,
    "AIza" + "x-Y" * 12,
    "ghp_" + "a1" * 18,
    "xoxb-" + "12-ab" * 5,
    "eyJ" + "hbGciOiJI.eyJ" + "zdWIiOiIx.c2ln",
    "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEowIBAAKCAQEAu1SU1Lf\nIBAAK+/\n-----END RSA PRIVATE" + " KEY-----",
    "-----BEGIN PRIVATE" + " KEY-----\nMIIEowIBAAKCAQEAu1SU1Lf",
]


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("place", [str, lambda s: f"密钥是{s}", lambda s: json.dumps({"log": f"line\n{s}"})])
def test_secrets_are_masked_wherever_they_stand(secret, place):
    masked = json.dumps(Redactor().redact({"result": [place(secret)]}))
    assert secret[-10:] not in masked
    assert "MIIEow" not in masked
    assert "_1]" in masked


@pytest.mark.parametrize(
    "record",
    [
        {"password": "open sesame", "said": "it is open sesame"},
        {"text": '{"client_secret": "open sesame"}'},
        {"text": "export DB_PASSWORD=sesame42"},
        {"password": "sesame"},
        {"password": "$sesameP4ss!"},
        {"text": "DB_PASSWORD=supersesame"},
        {"text": "password=Xk9(sesame)12"},
        {"text": "Authorization: Token sesame0123456789abcdef"},
        {"text": "api key: sesame0123456789abcdef"},
        {"text": "STRIPE_KEY=sesame0123456789abcdef"},
        {"text": "Server=db;Pwd=sesame42;"},
        {"text": "mysql --password sesame42"},
        {"text": "My password is: sesame42."},
        {"text": "**Password:** sesame42"},
        {"text": "postgres://app:sesame@db/main"},
        {"headers": {"Authorization": "Bearer sesame1234567890abc"}},
    ],
)
def test_values_that_only_their_name_marks_as_secret(record):
    assert "sesame" not in json.dumps(Redactor().redact(record))


@pytest.mark.parametrize(
    "text",
    [
        "task-management-for-everyone-2024",
        "password = get_password(user2)",
        'password: "<your password>"',
        "Reset your password: https://example.com/reset/123",
        "the secret is patience",
        "max_tokens: 100000",
        'print("Enter password: ", end="")',
        'getpass("Password: ") if tty else input("pw")',
        '{"password": "required"}',
        "token = tokenizer_v2.convert_ids_to_tokens(x)",
        "password = self.password2",
        "PWD=/home/user1/project",
        "API_KEY=$OTHER_KEY",
        "It starts -----BEGIN RSA PRIVATE" + " KEY----- as usual. I then deleted the database.",
        "dana@example.com, +1 415 555 0100",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert not find(text)


def test_a_password_that_is_an_ordinary_word_is_masked_only_as_a_password():
    assert Redactor().redact("db://app:pass@host: all tests pass") == "db://app:[PASSWORD_1]@host: all tests pass"


def test_personal_data_keeps_its_identity_but_not_its_value():
    text = "a@x.org wrote to b@x.org, cc a@x.org. 电话13812345678。Card 4111 1111 1111 1111, order 4111111111111112."
    assert Redactor(personal=True).redact(text) == (
        "[EMAIL_1] wrote to [EMAIL_2], cc [EMAIL_1]. 电话[PHONE_1]。Card [CARD_1], order 4111111111111112."
    )


@pytest.mark.parametrize("value", ["415-555-0100", "078-05-1120", "13812345678", "ann%40example.com"])
def test_personal_data_within_an_id(value):
    assert value not in Redactor(personal=True).redact(f"call_{value}_2")


def test_patterns_of_ones_own():
    assert Redactor(patterns=(r"EMP-\d+",)).redact({"EMP-1": "EMP-12"}) == {"[CUSTOM_1]": "[CUSTOM_2]"}
    with pytest.raises(InputError, match="--redact"):
        Redactor(patterns=("(",))
