"""Masking passwords, keys and card numbers before a text is stored or sent anywhere.

A secret is known by its shape or by the name in front of it. Every pattern either has a bounded
length or never backtracks, so the work is linear in the text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

MASK = "[secret]"

_PASSWORD = r"pass(?:word|wort|wd|phrase|code)"
_KEY = (
    r"(?:api|access|secret|private|signing|encryption|account|master|licen[cs]e|subscription)"
    r"[-_ ]?key(?:[-_]base)?"
    r"|(?:api|access|auth|refresh|session|bearer|security|bot|id)[-_ ]?token"
    r"|(?:api|app|client|jwt|webhook|signing)[-_ ]?secret"
)
SECRET_NAMES = f"{_PASSWORD}|{_KEY}"
# "Token", "secret" and "pass" have everyday meanings, so their values must look random.
_LOOSE = r"token|secret|credentials?|(?<![a-z])(?:pass|pwd?|auth|key|sig|signature)"
_NAME = rf"(?:(?P<sure>{_PASSWORD}|{_KEY})|{_LOOSE})"
_NAME_CUES = ("pass", "pw", "key", "token", "secret", "credential", "auth", "sig")
_SECRET_NAME = re.compile(
    rf"(?:.*(?:{_PASSWORD}|{_KEY})s?"
    r"|(?:.*_)?(?:secrets?|token|pwd?|authorization|cookies?|credentials?|cvv|cvc|otp)"
    r"|(?:.*(?:db|user|admin|smtp)_)?pass|(?:.*(?:card|user|atm|sim)_)?pin(?:_code|_number)?"
    r"|(?:credit_)?card_number|(?:seed|recovery)_phrase)"
    r"(?:_(?:hash|confirm|confirmation|value))?_?[0-9]?"
)
_HARMLESS_NAME = re.compile(
    r"(?:has|is|use|uses|needs?|requires?|show|forgot)_.*|(?:.*_)?(?:page|next|eos|bos|pad)_token"
)

# In a raw line of JSON, a line break is the letter "n" after a backslash.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
# Raw JSON escapes a quotation mark with a backslash, and raw CSV doubles it.
_QUOTE = r"""(?:\\{0,3}"{1,2}+|['`“”‘’])"""
_VALUE = (
    r"""(?:(?P<quote>""(?=[^\s,;"})\]])|\\{0,3}"|['`]|(?P<curly>[“‘]))"""
    r"(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n“”])){1,512}?)(?=(?P=quote)|(?(curly)[”’]|\n)|$)"
    r"""|(?P<bare>(?:[^\s"`\\&,;]|[&,;](?![\w.-]{1,40}=)(?=[^\s"`\\&,;])|\\(?![nrt"\\]))++))"""
)
_TRAILING = ".,;:)]}>'”’?"

_TOKENS = "|".join(
    [
        r"sk-(?=[\w-]{0,64}[0-9A-Z])[\w-]{20}",  # OpenAI, Anthropic and their imitators
        r"(?:[sr]k_(?:live|test)|whsec)_\w{16}",  # Stripe
        r"(?:gh[pousr]|hf|gsk|npm|r8|shp(?:at|ss|ca|pa)|dop_v1|lin_api|pnu|ntn)_[A-Za-z0-9]{30}",
        r"(?:github_pat|lsv2_[a-z]{2}|pcsk|sb_secret)_\w{22}",
        r"(?:glpat|xai|pplx|tvly|nvapi|pypi|GOCSPX)-(?=[\w-]{0,64}[0-9A-Z])[\w-]{20}",
        r"(?:xox[abeprs]|xapp)-[\w-]{10}",  # Slack
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
        r"AIza[\w-]{30}|ya29\.[\w-]{20}",  # Google
        r"SG\.[\w-]{16,32}\.[\w-]{16}",  # SendGrid
        r"AGE-SECRET-KEY-1[A-Z0-9]{20}",
        r"(?<![-_])eyJ[\w-]{8,}+\.[\w-]{2,}+(?:\.[\w-]++){0,3}",  # JSON Web Tokens
    ]
)

_TEMPLATE = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Z_]+|\$[a-z_]+|\{.*\}|\{\{.*|<.*>|%\(?\w*\)?s|%\w+%|[*•x.…_-]+|\[secret\]?"
)
_PLACEHOLDER = re.compile(r"(?i)<?your[-_ ].*|.*[-_ ]here>?")
_CODE = re.compile(
    r"[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*(?:\(.*|\[(?!secret).*|<[A-Za-z].*)"  # a call
    r"|[A-Za-z_$]+(?:(?:\??\.|->|::)[A-Za-z_]+[0-9]?)+!?"  # an attribute
    r"|[A-Za-z]*(?:_[A-Za-z]+)+|[a-z]+(?:Pass|Key|Token|Secret)[a-z]*"  # a variable
    r"|[(\[{<].*|[-+*/=|&!?:~]+|[$:][0-9a-z]|(?:~|\.\.?)?/[a-z][\w./-]*"
)
ORDINARY_WORDS = frozenset(
    """a an the my your our his her their its it this that not no yes none null nil true false
    undefined str string bytes int text varchar char any bool boolean optional secretstr await new
    self password pass passwd pwd pw key token secret value input hash env too very so still now
    in on at for to of and or but if is was also just only always never being what here there
    wrong right correct incorrect invalid valid weak strong long short simple easy hard complex
    good bad fine ok okay safe secure insecure unsafe same different old empty blank unknown
    lost gone stolen forgotten broken hidden private public unique random set reset ready enough
    important mandatory necessary sensitive terrible awful stupid silly obvious similar better
    below above somewhere everywhere mine done sent shown kept like about quite pretty kind kinda
    somewhat rather almost already much more less over under from with something nothing
    case-sensitive""".split()  # noqa: SIM905
)
_DESCRIBES = re.compile(r"[a-z]+(?:ed|ing|[ai]ble|less)|[a-z]+n['’]t")
_CLAUSE_END = re.compile(r"""[ \t]*(?:$|[\n\r,.;!)}"'&#\\]|(?:and|but|so|if|btw|for)\b)""")


def _is_stand_in(value: str) -> bool:
    return bool(_TEMPLATE.fullmatch(value) or _PLACEHOLDER.fullmatch(value)) or not value.strip()


def _looks_random(value: str) -> bool:
    mixed = re.search(r"[0-9][A-Za-z]|[A-Za-z][-_]?[0-9]", value)
    return len(value) >= 8 and " " not in value and bool(mixed)


def _is_named_secret(value: str, match: re.Match[str]) -> bool:
    """Whether what follows a name such as "password" is one, and not code or a remark on it."""
    in_code = match["bare"] and ("=" in match["link"] or match["link"].strip() == ":")
    if _is_stand_in(value) or (in_code and _CODE.fullmatch(value)):
        return False
    if not match["sure"]:
        # Any mapping has keys, and any commit may be signed.
        vague = match[0].lower().startswith(("key", "sig")) and not _in_variable_or_query(match)
        return not vague and _looks_random(value)
    if match["quoted"]:
        is_label = " " in value and "password" in value.lower()
        return len(value) > 2 and not is_label
    word = value.lower().rstrip("!")
    if word in ORDINARY_WORDS or len(value) < 3:
        return False
    if match["link"] == "=" or not re.fullmatch(r"[^\W\d_]+(?:[-'’][^\W\d_]+)*", word):
        return value[0] not in "(*" or _looks_random(value)  # An aside, or emphasis.
    return _is_plain_password(word, match)


def _is_plain_password(word: str, match: re.Match[str]) -> bool:
    """Whether a word is the password ("is sunshine") or a remark on it ("is expired")."""
    if len(word) < 4 or _DESCRIBES.fullmatch(word):
        return False
    if _CLAUSE_END.match(match.string, match.end("bare")) or match["bare"][-1] in _TRAILING + "!":
        return True
    owned = match.string[max(0, match.start() - 3) : match.start()].lower() == "my "
    return owned and not word.endswith("ly")


def _in_variable_or_query(match: re.Match[str]) -> bool:
    lead = match.string[max(0, match.start() - 1) : match.start()]
    return lead in ("?", "&") or (lead == "_" and match[0][:3].isupper())


def _is_unlinked_secret(value: str, match: re.Match[str]) -> bool:
    """With no "is" or "=" after the name, only a value that is clearly not a word is a secret."""
    odd = re.search(r"[A-Za-z][!@#$%*_-]?[0-9]|[0-9]{4}", value) and len(value) >= 6
    return bool(odd) and " " not in value and _is_named_secret(value, match)


def _is_card(value: str, _: re.Match[str]) -> bool:
    digits = [int(digit) for digit in value if digit.isdigit()]
    issuer = {14: "3[0689]", 15: "3[47]"}.get(len(digits), "[456]|2[2-7]|35")
    luhn = sum(digits[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return luhn % 10 == 0 and bool(re.match(issuer, value))


def _is_word_list(value: str, _: re.Match[str]) -> bool:
    return len(ORDINARY_WORDS.intersection(value.lower().split()[:4])) <= ("correct" in value)


@dataclass(frozen=True, slots=True)
class _Rule:
    cues: tuple[str, ...]
    """The pattern is tried only on a text that holds one of these, in lower case."""
    pattern: re.Pattern[str]
    confirm: Callable[[str, re.Match[str]], bool]

    def apply(self, text: str) -> str:
        pieces, done, at = [], 0, 0
        while match := self.pattern.search(text, at):
            group = next(name for name in ("secret", "quoted", "bare") if _has(match, name))
            value = match[group].rstrip(_TRAILING) if group == "bare" else match[group]
            start = match.start(group)
            if value != MASK and self.confirm(value, match):
                pieces += [text[done:start], MASK]
                done = at = start + len(value)
            else:
                # What was taken for a value may hold the next name: "password: token=...".
                at = max(start, match.start() + 1, match.end() - 64)
        return "".join([*pieces, text[done:]])


def _has(match: re.Match[str], group: str) -> bool:
    return group in match.re.groupindex and match[group] is not None


def _rule(
    cues: tuple[str, ...],
    pattern: str,
    confirm: Callable[[str, re.Match[str]], bool] = lambda value, _: not _is_stand_in(value),
) -> _Rule:
    return _Rule(cues, re.compile(pattern), confirm)


# The option after which each command takes a password.
_PASSWORD_OPTIONS = {
    "sshpass": "p",
    "docker login": "p",
    "podman login": "p",
    "az login": "p",
    "mongo": "p",
    "redis-cli": "a",
    "sqlcmd": "P",
    "zip": "P",
    "ldap": "w",
}


def _option_rule(command: str, option: str) -> _Rule:
    """Looks past other options only, so that "sshpass -e ssh -p 2222" keeps its port."""
    others = rf"(?: -(?!{option})\S{{1,40}}(?: (?!-|ssh |scp )[^\s&|;]{{1,80}})?){{0,8}}"
    return _rule((command,), rf"{command}[a-z]{{0,8}}{others} -{option} ?{_VALUE}")


_RULES = (
    _rule(
        ("private key",),
        r"(?P<secret>-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{1,40}-----"
        r"|(?:(?:\s|\\{1,2}[nr])*+[A-Za-z0-9+/=]{16,}+)++))",  # A paste that was cut short.
    ),
    _rule(
        ("://",),
        r"""://[^\s:/"\[]{0,128}+:(?![0-9]{1,5}[/?#,;)])"""
        r"""(?P<secret>[^\s@"]{1,256}+(?:@[^\s@/",;]{0,64}+(?=@)){0,4})@""",
    ),
    _rule(
        ("hooks",),
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]{20,}+)",
    ),
    _rule(
        ("-", "_", "akia", "asia", "aiza", "ya29", "sg.", "eyj"),
        rf"(?=[sgrwhndlpxtAGSye]){_START}(?P<secret>(?:{_TOKENS})[\w-]*+)",
    ),
    _rule((":aa",), r"(?<![0-9])(?P<secret>[0-9]{8,10}:AA[\w-]{30,}+)"),  # Telegram
    _rule(
        ("authorization",),
        rf"(?i)authorization{_QUOTE}?\]? ?[:=,] ?{_QUOTE}?(?:bearer|basic|token|bot|apikey) +"
        r"(?P<secret>[\w.~+/=-]{4,}+)",
        lambda value, _: not (_is_stand_in(value) or value.lower() in ORDINARY_WORDS),
    ),
    _rule(
        ("bearer", "authorization"),
        rf"(?i)(?:bearer |authorization{_QUOTE}? ?[:=] ?{_QUOTE}?)(?P<secret>[\w.~+/=-]{{12,}}+)",
        lambda value, _: _looks_random(value),
    ),
    _rule(
        ("cookie:",),
        r"(?i)cookie: ?(?P<secret>[\w.-]{1,64}=[^\s\"'\\;]{8,}+(?:; ?[\w.-]++=[^\s\"'\\;]*+)*+)",
    ),
    _rule(
        ("curl",),
        r"""(?<=\s)(?:-u|--user) ['"]?[\w.@-]{1,128}:(?![0-9]{1,5}\s)(?P<secret>[^\s'"\\]++)""",
    ),
    _rule(("mysql",), r"""mysql[^\n]{0,120}? -p['"]?(?P<secret>[^\s'"\\]{3,}+)"""),
    *(_option_rule(command, option) for command, option in _PASSWORD_OPTIONS.items()),
    _rule(("sshpass=",), rf"SSHPASS={_VALUE}"),
    _rule(("</",), rf"(?i)(?:{_PASSWORD}|{_KEY})>(?P<secret>[^<>\n]{{1,256}}+)</"),
    _rule(
        ("phrase",),
        r"(?i)(?:pass|seed |recovery )phrase(?: is:?|:) "
        r"(?P<secret>[a-z]{2,12}(?: [a-z]{2,12}){3,23})\b",
        _is_word_list,
    ),
    _rule(
        ("pin", "cv", "otp", "code"),
        rf"(?i)(?=[acdopsv2])(?:{_START}(?:pin(?:[ _]?code| number)?|otp)|(?P<short>cv[vc]2?)"
        r"|(?:security|verification|access|door|2fa) code)"
        rf"(?: (?:for|of|on|to)(?: [\w'-]{{1,20}}){{1,3}}?)?{_QUOTE}?"
        rf"(?: is:?| was| to|'s| ?[:=])? ?{_QUOTE}?"
        r"(?P<secret>[0-9]{3}(?(short)[0-9]?|[0-9]{1,5}))(?![\w-]|\.[0-9])",
    ),
    _rule(
        _NAME_CUES,
        rf"(?i)(?=[abcejiklmprstw]){_NAME}(?:[0-9]|\*\*)?{_QUOTE}?\]?"
        rf"(?P<link>[ \t]{{0,16}}(?::=|=>|=(?!=)|:(?!:)(?:\*\*)?|：)[ \t]{{0,16}}){_VALUE}",
        _is_named_secret,
    ),
    _rule(
        _NAME_CUES,
        rf"(?i)(?=[abcejiklmprstw]){_NAME}(?: (?:for|to|on|of|at)(?: [\w.@'’-]{{1,40}}){{1,4}}?)?"
        rf"(?P<link>(?: is| was|['’]s| will be| ist)(?: now| still| just| set to)?:?"
        rf"\s{{1,4}}){_VALUE}",
        _is_named_secret,
    ),
    _rule(
        ("pass", "key", "token", "secret"),
        rf"(?i)(?=[abcejilmprsw])(?P<sure>{_PASSWORD}|{_KEY})(?P<link> (?:to |- )?){_VALUE}",
        _is_unlinked_secret,
    ),
    _rule(
        tuple("23456"),
        r"(?=[2-6])(?:(?<![\w.+/-])|(?<=\\[nrt]))"
        r"(?P<secret>[0-9]{4}(?P<gap>[ -]?)(?:(?:[0-9]{4}(?P=gap)){2}[0-9]{4}"
        r"|[0-9]{6}(?P=gap)[0-9]{4,5}))(?![\w-]|\.[0-9])",
        _is_card,
    ),
)


def mask(text: str) -> str:
    """The text with "[secret]" in place of each secret. Masking it again changes nothing."""
    while True:
        before, lower = text, text.lower()
        for rule in _RULES:
            if any(cue in lower for cue in rule.cues):
                text = rule.apply(text)
        # A mask can create a word boundary, and so expose another secret.
        if text == before:
            return text


def is_secret_name(key: str) -> bool:
    """Whether a key such as "password", "apiKey" or "X-Auth-Token" names a secret value."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", key[-100:])
    name = "_".join(words).lower()
    return bool(_SECRET_NAME.fullmatch(name)) and not _HARMLESS_NAME.fullmatch(name)
