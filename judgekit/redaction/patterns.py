"""Patterns for the places where a text announces a secret. They must match JSON-escaped text too."""

from judgekit.redaction.names import PASSWORD, SHORT_WORD, WORD, Name

Q = r"""(?:\\*["']|&quot;)"""
GAP = r"(?:\s|\\+[nrt])"
_EQUALS = r"(?:[:=]=?|=>|：|＝|\\+uff1a)"
_IS = r"(?:is|IS|was|to|as|be|reads|ist|lautet|est|es|é|è|är|er|on|jest|je|adalah|là|это|[-–—]|->|→)"
IS_IN_ASIA = r"(?:[已修改更设置重]*[是为為]|は|는|은)"
_FIELD_END = rf"{Q}? *[:=]"
_TYPE_FIELD = rf"{Q}?[Tt]ype{_FIELD_END} *{Q}?\w+{Q}?,?{GAP}*"
_VALUE_FIELD = rf"{Q}?(?i:(?:parameter)?value|default){_FIELD_END}"
_ASSIGNS = rf"{Q}?\]?(?: \([\w ]+\))?(?:[ \t*`]|\\+t)*(?:: ?(?:str|string|String) ?=|=>|{_EQUALS})"
# What may stand between a name and its value, most telling first. RE2 reads these too, so there is no lookaround.
JOINS = {
    "pair": rf"(?:{Q}|</\w+>)?(?:,|: *\{{)?{GAP}*(?:{_TYPE_FIELD})?(?:<(?:value|string)>|{_VALUE_FIELD})",
    "assignment": _ASSIGNS,
    "element": rf"{Q}?(?: [\w:]+={Q}[^\"'<>]*[\"']){{0,3}}>",
    "argument": rf"{Q}, *[\\\"']|\([\\\"']| +\| ",
    "prose": rf"[*`]*(?:(?: [\w@.'’-]+){{0,5}}?(?: {_IS}(?: now| set to)?[: ]|:[\s\\*])| ?{IS_IN_ASIA}[:：]?|['’]s )",
    "space": r"""[ \t]+(?:[\\"'`“‘「]|[A-Za-z_-]*[0-9!@#$%&*+])""",
}
NAMED = rf"{WORD}(?:{'|'.join(JOINS.values())})|{SHORT_WORD}{_ASSIGNS}"

_TO = r"""(?:\\*["'], *|[ =]+)"""
_START = r"(?:\b|\\+n)"
_LATER = r"""\b(?:[^\n|;&]|&\w|; \w+=|;\\*["']|\\\r?\n)*?[ "']"""
# In each of these the password comes next. As one pattern they would be quadratic: RE2 would follow a command that
# has no password to the end of its line, again for each later command that has one.
COMMANDS = (
    rf"""{_START}(?:curl|http )(?:{_LATER})?(?:-[a-zA-Z]*[uU]|-a|--(?:proxy-)?user|--auth){_TO}?{Q}?[^\s:"']*:""",
    rf"{_START}(?:mysql\w*|mariadb[\w-]*|7z){_LATER}-p",
    rf"""{_START}(?:sshpass|(?:docker|podman|helm|az|oc|cf)[a-z\\"', ]{{1,10}}login|mongo\w*){_LATER}-p{_TO}?""",
    rf"{_START}(?:sqlcmd|bcp|mosquitto_\w+|ipmitool|zip|unzip){_LATER}-P{_TO}",
    rf"{_START}gh secret set{_LATER}(?:-b|--body){_TO}",
    rf"{_START}redis-cli{_LATER}-a{_TO}",
    rf"{_START}ldap[a-z]+{_LATER}-w{_TO}",
    rf"{_START}smbclient{_LATER}-U \w+%",
    r"htpasswd -\w*b\w* \S+ \S+ |-pass(?:in|out)? pass:|(?i:identified (?:with \w+ )?by) |\blogin \S+\s+password ",
    r"ConvertTo-SecureString (?:-String )?|(?i:credentials(?: are|:) )[\w.@-]+(?::| ?/ ?)",
    rf"""(?:auth=|BasicAuth|\.login)\({Q}[^"'\n]*["'], *""",
)
FLAG = rf"""(?:^|[ "'])--?[\w-]*(?:{WORD}|\b{SHORT_WORD}){_TO}|{_START}(?:ENV|setx?|setenv) \w*{WORD} """
VALUE_FIRST = (
    rf"""(?i:value){_FIELD_END} *{Q}([^"'\n]*[^"'\\\n]){Q},?{GAP}*"""
    rf"{Q}?(?i:name|key){_FIELD_END} *{Q}([\w.-]*{WORD}){Q}"
)
_PERHAPS_TOKEN = Name("token", sure=False)
# In each of these the group is the value.
ENCLOSED = {
    r"://[^\s/:@\"]*:([^\s/\"]+|[^\s/\"\d][^\s/\"]*/[^\s/\"]*)@[\w\[]": PASSWORD,
    r"://([\w-]{16,})@\w": _PERHAPS_TOKEN,
    r"密码([A-Za-z0-9][!#-&*+.-;=?-Z^_a-z~]+)": Name("password", sure=False),
    r"\b\w+:([^\s/:\"]+)@tcp\(": PASSWORD,
    rf"""(?:{_START}(?:sqlplus|expdp|impdp|sqlldr)(?: -\w+)* |jdbc:oracle:\w+:)\w+/([^\s@"'\\]+)""": PASSWORD,
    # A line of .pgpass, on PostgreSQL's usual ports.
    r"""[\w*]:[56]43\d:[\w*-]+:[\w.-]+:([^\s"\\]+)""": PASSWORD,
    rf"""{_START}echo {Q}?(?:\w+:)?([^\s"'\\]+){Q}? *\| *(?:sudo -S|(?:sudo )?chpasswd|\w+ login)""": PASSWORD,
    r"(?:[?&]key=|[?&]code=|\bkey(?: is|:) )([\w.~%+/-]{15,}[\w=])": _PERHAPS_TOKEN,
    r"[Bb]earer +([\w.~+/=-]{7,}[\w=])": _PERHAPS_TOKEN,
    r"Basic +([\w+/=]{16,})": _PERHAPS_TOKEN,
    r"""(?:curl\b[^\n]*? (?:-b|--cookie)) \\*["']?([\w-]+=[^\n"'\\]+)""": Name("cookie"),
    r"""([^\s"'`*\\]+)[\\"'`*]* (?:as|is) (?:the|your|my) (?:\w+ )?password\b""": Name("password", sure=False),
}
COLUMN = rf"(?:[,|]|\t|\\t) *(?:\w*_)?{WORD} *(?:[,|\t\r\n]|\\+[trn])"
SIGNS = (COLUMN, NAMED, *COMMANDS, FLAG, VALUE_FIRST, *ENCLOSED)
"""A text in which none of these patterns occurs announces nothing."""
