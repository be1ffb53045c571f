"""Limiting a call or an event to the tenant and user that an API key is for."""

from collections.abc import Mapping
from dataclasses import replace

from lorewell.core.ingest.dead_letters import headed, labels_in
from lorewell.core.ingest.validation import not_an_object, outline
from lorewell.schemas.api.access import Rights
from lorewell.schemas.errors import AccessError
from lorewell.schemas.events.event import DEFAULT_TENANT, Event, is_same_id, plain_id
from lorewell.schemas.events.rows import Row


def tenant_under(rights: Rights, asked: object) -> object:
    """For a key that is bound to a tenant, no tenant or the default one means that tenant."""
    if rights.tenant is None:
        return DEFAULT_TENANT if asked is None else asked
    if asked is None or plain_id(str(asked)) in (DEFAULT_TENANT, plain_id(rights.tenant)):
        return rights.tenant
    raise AccessError("This key belongs to another tenant.")


def user_under(rights: Rights, asked: object) -> object:
    """For a key that is bound to a user, no user or any spelling of that one means that user."""
    if rights.user_id is None:
        return asked
    if asked is None or is_same_id(str(asked), rights.user_id):
        return rights.user_id
    raise AccessError("This key is bound to another user.")


def row_under(rights: Rights, row: Row) -> Row:
    data = row.data.model_dump(exclude_none=True) if isinstance(row.data, Event) else row.data
    if rights.tenant is None:
        return row
    if not isinstance(data, Mapping):
        # It can only become a dead letter, filed under the key's tenant whatever its text says.
        text = outline(data)
        bound = {"user_id": rights.user_id} if rights.user_id else {}
        labels = labels_in(text) | {"tenant": rights.tenant} | bound
        return replace(row, data=headed(text, labels), problem=row.problem or not_an_object(data))
    user_id = user_under(rights, data.get("user_id"))
    tenant = tenant_under(rights, data.get("tenant"))
    return replace(row, data={**data, "tenant": tenant, "user_id": user_id})
