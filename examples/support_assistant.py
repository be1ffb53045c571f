"""A support assistant that knows the customer's plan, their ticket and the company's policies.

OPENAI_API_KEY and OPENAI_BASE_URL choose the server.
"""

from pathlib import Path

from openai import OpenAI

from lorewell import Lorewell
from lorewell.agent import wrap

RULES = "You are Acme's support assistant. On billing, go by the product record."


def set_up(well: Lorewell) -> None:
    """Declares what to look for in chat and what never to store, and shares a policy."""
    well.set_schema(Path(__file__).with_name("support-schema.toml"))
    well.grant("policies", user_id="support")  # who may write
    well.grant("policies", everyone=True)  # who may read
    policy = "Refunds are accepted within 30 days."
    well.ingest([{"user_id": "support", "space": "policies", "content": policy}])


def answer(well: Lorewell, customer: str, ticket: str, text: str) -> str | None:
    client = wrap(
        OpenAI(),
        well,
        user_id=customer,
        metadata={"ticket": ticket},
        where={"ticket": [ticket, None]},  # None lets in what has no ticket, such as the plan.
    )
    reply = client.chat.completions.create(
        model="gpt-6.1-sol",
        messages=[{"role": "system", "content": RULES}, {"role": "user", "content": text}],
    )
    return reply.choices[0].message.content


with Lorewell() as well:
    set_up(well)
    well.set_fact("plan", "Pro", user_id="ana")  # As the billing system would, on each change.
    for ticket, text in [
        ("T-1", "The invoice shows the wrong address."),
        ("T-2", "My order number is B-20931. The scanner arrived broken. I have epilepsy."),
        ("T-2", "I downgraded to Basic, by the way."),
        ("T-2", "Can I get a refund?"),
    ]:
        print(answer(well, "ana", ticket, text))
