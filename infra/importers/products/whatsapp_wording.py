"""Tells what WhatsApp wrote into a chat from what people did.

It writes in the phone's language. An iPhone puts a direction mark before its own words, and Android
puts most of them in angle brackets. The rest is known by its wording.
"""

import re

from lorewell.infra.importers.records import Skip

_MARKS = re.compile(r"[\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_APPS_MARK = "\u200e"
_YOU = {"me", "you", "du", "vous", "tú", "tu", "você", "jij", "вы", "siz"}
_TITLE = re.compile(
    r"(?i).*?whatsapp.*?[ _](?:[-–]|with|mit|con|com|avec|met|med|z|с)[ _](.+?)(?: ?\([0-9]+\))?"
)
_YOU_DELETED = (
    "you deleted this message|du hast diese nachricht gelöscht|eliminaste este mensaje"
    "|vous avez supprimé ce message|hai eliminato questo messaggio|você apagou esta mensagem"
    "|je hebt dit bericht verwijderd|bu mesajı sildiniz|вы удалили данное сообщение"
)
_THEY_DELETED = (
    "this message was deleted|diese nachricht wurde gelöscht|se eliminó este mensaje"
    "|ce message a été supprimé|questo messaggio è stato eliminato|mensagem apagada"
    "|dit bericht is verwijderd|bu mesaj silindi|данное сообщение удалено"
)
_OWN_DELETION = re.compile(rf"(?i)(?:{_YOU_DELETED})\.?")
_DELETION = re.compile(rf"(?i)(?:{_YOU_DELETED}|{_THEY_DELETED})\.?")
_EDITED = re.compile(
    r"(?i)<[^<>\n]{0,40}(?:edit[eóa]|bearbeitet|modifi|bewerkt|düzenlendi|изменено)[^<>\n]{0,20}>$"
)
_NOTICE = re.compile(
    r"(?i)messages (?:and calls|to this \w+) are .{0,20}end-to-end encrypt.*|null"
    r"|missed (?:group )?(?:voice|video) call|waiting for this message\. .*|live location shared"
    r"|(?-i:POLL|EVENT|UMFRAGE|ENCUESTA|SONDAGE ?|SONDAGGIO|ENQUETE|PEILING):\n(?s:.*)"
)
_ATTACHED = (
    "file attached|datei angehängt|archivo adjunto|fichier joint|arquivo anexado|file allegato"
)
_MEDIA = re.compile(
    rf"(?i)<[^\W\d][^<>\n]{{5,200}}>|.+ \((?:{_ATTACHED})\)|[A-Z]{{3}}-\d{{8}}-WA\d+\.\w+ \(.+\)"
    r"|(?:image|video|audio|sticker|gif|document|contact card) omitted"
    r"|[\w ]{1,20}: https://maps\.google\.com/\S+"
)
# How the app words messages that were copied from a chat.
_COPIED = re.compile(
    r"(?m)^\[(?=.{0,30}\d:\d\d)(?=.{0,30}\d[-./]\d)\d[^\]\n]{6,30}\] [^:\n]{1,100}: .*\n?"
)


def without_marks(text: str) -> str:
    return _MARKS.sub("", text)


def is_called_you(sender: str) -> bool:
    return sender.casefold() in _YOU


def is_own_deletion(body: str) -> bool:
    return bool(_OWN_DELETION.fullmatch(without_marks(body).strip()))


def other_party(file_name: str) -> str:
    """The "Bo" of "WhatsApp Chat with Bo"."""
    return found[1] if (found := _TITLE.fullmatch(without_marks(file_name))) else ""


def written(body: str) -> str | Skip:
    """What the sender wrote, or the reason why there is nothing."""
    plain = without_marks(body).strip()
    if _DELETION.fullmatch(plain):
        return Skip.DELETED
    if body.startswith(_APPS_MARK) or _NOTICE.fullmatch(plain):
        return Skip.MEDIA if _MEDIA.fullmatch(plain) else Skip.NOTICE
    text, has_media = _without_media(_EDITED.sub("", body).rstrip(f" {_APPS_MARK}"))
    if own := _COPIED.sub("", text).strip():
        return own
    return Skip.QUOTED if text else Skip.MEDIA if has_media else Skip.EMPTY


def _without_media(body: str) -> tuple[str, bool]:
    """Android writes a caption below the file's name, and an iPhone before it."""
    first, _, caption = without_marks(body).strip().partition("\n")
    if _MEDIA.fullmatch(first):
        return caption, True
    caption, mark, last = body.rpartition(f" {_APPS_MARK}")
    if mark and "\n" not in last and (last.startswith("<") or len(last.split()) in (2, 3)):
        return without_marks(caption.partition(f" • {_APPS_MARK}")[0]).strip(), True
    return without_marks(body).strip(), False
