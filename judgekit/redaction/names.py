"""The names that announce a secret, and how much each one promises."""

import re
from functools import lru_cache
from typing import NamedTuple

from judgekit.utils.text import camel_to_snake


class Name(NamedTuple):
    kind: str
    sure: bool = True
    """False where the name is often given to other things, so that the value has to look the part."""
    chosen: bool = False
    """Whether people choose such values, so that a plain word may be one."""


PASSWORD = Name("password", chosen=True)
LONGEST_NAME = 60
"""A name's meaning is in its last words, so only this many characters at its end are worth asking about."""

_FOREIGN = (
    "passwort|kennwort|mot[ _]de[ _]passe|contraseña|contrasena|senha|palavra[ -]passe|wachtwoord|hasło|haslo|heslo"
    "|lösenord|passord|adgangskode|salasana|jelszó|şifre|parola|kata[ _]sandi|mật khẩu|пароль|парола|κωδικός|סיסמה"
    "|كلمة المرور|كلمة السر|رمز عبور|पासवर्ड|รหัสผ่าน|密码|密碼|口令|パスワード|暗証番号|비밀번호|암호"
)
_OWNERS = "require|ssh|store|key|db|mail|smtp|admin|root|user"
_PASSWORD = rf"pass[_-]?(?:words?|wd|phrase|code)|pwd|pswd|(?:{_OWNERS})pass|{_FOREIGN}"
_KEY = (
    r"(?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing|subscription)[ _.-]?keys?"
    r"|(?:api|access|auth|bearer|bot|refresh|secret|session)[ _.-]?token|secret|密钥|密鑰|秘钥|令牌|APIキー"
)
_CODE = r"(?:security|verification|access|one-time|2fa|mfa|otp|pin|recovery)[ _-]?code|验证码"
_SHORT_CODE = "pin|otp|cvv|cvc"
_MAYBE = r"token|credentials?|jwt|[_-]key|(?-i:[a-z]Key)|sess(?:ion)?id"
_SHORT = "pass|pw|auth|sig|signature|psk|clave|mdp"


def _or_escaped(words: str) -> str:
    """JSON that is nested as text often spells 密码 as \\u5bc6\\u7801."""
    foreign = (word for word in words.split("|") if not word.isascii())
    return "|".join([words, *(re.sub(r"[^ -~]", lambda c: rf"\\+u{ord(c[0]):04x}", word) for word in foreign)])


_SUFFIX = r"(?:[_0-9]\w*|(?-i:[A-Z][a-z])\w*)?"
WORD = (
    rf"(?i:(?:{_or_escaped(f'{_PASSWORD}|{_KEY}|{_CODE}')}|{_MAYBE}|[_.-](?:pass|pw)){_SUFFIX}"
    rf"|(?:\b|_|\\n)(?:{_SHORT_CODE})|authorization|cookie)"
)
"""Ends every name that `meaning` knows, but for those in `SHORT_WORD`."""
SHORT_WORD = rf"(?i:{_SHORT})"
"""Too common to be a name anywhere but in an assignment."""
ANY_WORD = f"{WORD}|{SHORT_WORD}"

_ESCAPE = re.compile(r"\\+u([0-9a-fA-F]{4})")
# Counts, handles and descriptions of a secret are not one.
_HARMLESS = re.compile(
    r"(?:^|[_.-])(?:max|min|num|total|n|has|is|use|show|page|next|continuation|cursor|sync|eos|bos|pad|unk|sep|stop"
    r"|idempotency|public|publishable|primary|foreign|sort|partition|cache|object|s3|row|task|issue|project|routing)"
    r"[_.-](?:\w+_)?(?:token|key|password)$"
    r"|_(?:len|length|size|count|limit|usage|budget|file|path|dir|url|uri|endpoint|ids?|name|type|ref|arn|env|var|field"
    r"|label|prompt|hint|policy|reset|regex|pattern|at|date|time|ttl|expir\w+|version|header|prefix|stdin|error)$"
)
_MEANINGS = (
    (r"authorization", Name("authorization")),
    (r"cookie", Name("cookie")),
    (rf"(?:{_CODE}|(?<![a-z])otp)", Name("code")),
    (rf"(?<![a-z])(?:{_SHORT_CODE})", Name("pin")),
    (rf"(?:{_PASSWORD}|(?:db|sql|smtp|mail|ftp|redis|user|admin|root)[_.-](?:pass|pw))", PASSWORD),
    (rf"(?:{_KEY})", Name("password")),
    (r"(?<![a-z])(?:pass|pw|psk|clave|mdp)", Name("password", sure=False)),
    (rf"(?:{_MAYBE}|(?<![a-z])(?:{_SHORT}))", Name("token", sure=False)),
)
_VARIANT = r"(?:_?\d*|_(?:confirm\w*|value|plain|base))$"


@lru_cache(maxsize=4096)
def meaning(name: str) -> Name | None:
    """What a field, variable, header or flag of this name holds, if that may be a secret."""
    words = camel_to_snake(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), name)).removeprefix("\\n")
    if not re.search(ANY_WORD, name) or _HARMLESS.search(words):
        return None
    for word, found in _MEANINGS:
        if re.search(word + _VARIANT, words, re.IGNORECASE):
            # As a variable of the environment or as a flag, even `token` means a credential.
            deliberate = (name.isupper() and "_" in name) or name.startswith("--")
            return found._replace(sure=True) if deliberate and not words.endswith("_key") else found
    return Name("token", sure=False) if re.search(rf"(?:{_PASSWORD}|{_KEY}|token)_", words) else None
