"""Feedback becomes training data, and erasure reaches it."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from lorewell import Lorewell, NotFoundError
from lorewell.core.flywheel.contact_masking import mask_contacts
from lorewell.infra.datasets import versions as files
from lorewell.tasks.flywheel.examples import NOT_IN_MEMORY

from support.feedback import Product, rows, said_in
from support.talk import about, only


def liking(well, user_id, word, **fields):
    app = Product(well, user_id, past=[f"I live in {word}.", "I play the oboe."], **fields)
    app.judge(app.answer("Where do I live?", f"You live in {word}."), "like")
    return app


def everything_in(home):
    paths = [path for path in (home / "datasets").rglob("*") if path.is_file()]
    return "".join(
        pl.read_parquet(path).write_json() if path.suffix == ".parquet" else path.read_text()
        for path in paths
    )


def test_liked_reply_is_an_example_with_its_turns_and_its_memories_in_every_layout(well):
    app = Product(well)
    app.send(role="system", content="Be kind.")
    app.answer("Hello!", "Hi.")
    like = app.judge(reply := app.answer("Where do I live?", "You live in Porto."), "like")
    dataset = only(well.flywheel().datasets)
    row = only(rows(dataset, "sft"))
    assert [turn["role"] for turn in row["prompt"]] == ["system", "user", "assistant", "user"]
    assert "User lives in Porto." in row["prompt"][-1]["content"]
    assert row["prompt"][-1]["content"].endswith("\n\nWhere do I live?")
    assert row["completion"] == [{"role": "assistant", "content": "You live in Porto."}]
    messages = only(rows(dataset, "sft", "openai"))["messages"]
    assert said_in(messages) == said_in(row["prompt"] + row["completion"])
    assert [message.get("weight") for message in messages] == [None, None, 0, None, None]
    for path in Path(dataset.folder).glob("trl/*/*.jsonl"):
        assert pl.read_parquet(path.with_suffix(".parquet")).to_dicts() == rows(
            dataset, path.parent.name
        )
    trace = only(
        pl.read_parquet(Path(dataset.folder, "trace.parquet")).filter(kind="sft").to_dicts()
    )
    assert {like, reply, *about("Porto", well).sources} <= {*trace["events"]}
    assert (trace["line"], trace["recall_id"]) == (1, app.found.id)
    assert "| `sft` |" in Path(dataset.folder, "README.md").read_text()


def test_pairs_come_of_corrections_regenerations_and_dislikes(well):
    app = Product(well)
    app.judge(app.answer("Capital of Australia?", "Sydney."), "correction", "No, it's Canberra.")
    app.judge(app.answer("Tell me a joke.", "No."), "regenerate")
    app.judge(app.again("Knock."), "regenerate")
    app.again("Knock knock.")
    app.judge(app.answer("What is 6 times 7?", "41."), "dislike")
    app.answer("Again: what is 6 times 7?", "42.")
    app.judge(app.answer("Name a colour.", "Seven."), "dislike")
    app.answer("Name a fruit.", "Plum.")
    dataset = only(well.flywheel().datasets)
    pairs = {
        said_in(r["rejected"])[0]: said_in(r["chosen"])[0] for r in rows(dataset, "preference")
    }
    assert pairs == {
        "Sydney.": "It's Canberra.",
        "No.": "Knock knock.",
        "Knock.": "Knock knock.",
        "41.": "42.",
    }
    assert [said_in(row["completion"]) for row in rows(dataset, "sft")] == [["It's Canberra."]]
    theirs = rows(dataset, "preference", "openai")[0]
    assert [*theirs] == ["input", "preferred_output", "non_preferred_output"]


@pytest.mark.parametrize(
    "complaint",
    [
        "No, I live in Ghent.",
        "Too long.",
        "That's wrong!",
        "You're an idiot.",
        "You got that wrong.",
        "That's not what I asked.",
        "Try again",
        "Wrong city",
        "不对",
        "No, thanks.",
        "Useless",
        "Make it rhyme with Porto",
        "This answer should name the district of Porto too.",
        "Could you say where in Porto?",
    ],
)
def test_complaint_is_not_taught_as_a_reply(well, complaint):
    app = Product(well)
    app.judge(app.answer("Where do I live?", "You live in Porto."), "correction", complaint)
    assert well.flywheel().datasets == ()


@pytest.mark.parametrize(
    ("asked", "words", "is_reply", "taught"),
    [
        ("Is Sydney the capital?", "No, it's Canberra.", None, "No, it's Canberra."),
        ("Which phone is Apple's?", "Wrong, iPhone is Apple's.", None, "iPhone is Apple's."),
        ("Can I have a refund?", "Sorry, too late.", True, "Sorry, too late."),
        ("Capital of Australia?", "Canberra is the capital.", False, None),
    ],
)
def test_corrected_reply_reads_as_a_reply(well, asked, words, is_reply, taught):
    app = Product(well, past=[])
    app.judge(app.answer(asked, "Yes."), "correction", words, metadata={"is_reply": is_reply})
    found = [row for dataset in well.flywheel().datasets for row in rows(dataset, "sft")]
    assert [row["completion"][0]["content"] for row in found] == [taught] * bool(taught)


@pytest.mark.parametrize("second", ["Write a haiku.", "write a  haiku.", "Try again, please"])
def test_pair_comes_of_an_order_that_is_sent_again(well, second):
    app = Product(well, past=[])
    app.judge(app.answer("Write a haiku.", "Bad."), "regenerate")
    app.judge(app.answer(second, "Good."), "like")
    dataset = only(well.flywheel().datasets)
    pair = only(rows(dataset, "preference"))
    assert said_in(pair["prompt"] + pair["chosen"]) == ["Write a haiku.", "Good."]
    assert only(said_in(only(rows(dataset, "sft"))["prompt"])).count("haiku") == 1


def test_pair_comes_of_going_back_to_the_first_reply(well):
    app = Product(well, past=[])
    first = app.answer("Write a haiku.", "Good.")
    app.judge(app.again("Bad."), "dislike")
    app.judge(first, "like")
    pair = only(rows(only(well.flywheel().datasets), "preference"))
    assert said_in(pair["chosen"] + pair["rejected"]) == ["Good.", "Bad."]


def test_feedback_at_the_instant_of_two_replies_means_the_one_sent_before_it(well):
    app = Product(well, past=[], occurred_at=datetime.now(UTC).isoformat())
    app.answer("Write a haiku.", "Bad.")
    app.judge(app.found.id, "regenerate")
    app.again("Good.")
    pair = only(rows(only(well.flywheel().datasets), "preference"))
    assert said_in(pair["chosen"] + pair["rejected"]) == ["Good.", "Bad."]


def test_vote_on_a_recalled_item_is_no_verdict_on_the_reply(well):
    app = Product(well)
    app.answer("Where do I live?", "On Mars.")
    app.judge(app.found.id, "like", memory_ids=[app.item("Porto")])
    dataset = only(well.flywheel().datasets)
    assert (rows(dataset, "sft"), bool(rows(dataset, "triplets"))) == ([], True)


def test_no_row_teaches_a_refused_reply_or_one_whose_grounds_are_missing(well):
    app = Product(well)
    app.judge(app.answer("Where do I live?", "On Mars."), "dislike")
    for step in range(3):
        app.send(kind="outcome", content=f"Step {step} done.")
    app.send(content="What is my balance?")
    app.send(role="tool", content="412.07")
    app.judge(app.again("It is 412.07 euros."), "like")
    app.send(attachments=[{"type": "image", "url": "cat.png"}])
    app.judge(app.again("What a lovely cat!"), "like")
    app.answer("What's the next step?", "Step 1.")
    app.answer("What's the next step?", "Step 2.")
    assert well.flywheel().datasets == ()


def test_row_shows_the_instruction_and_the_fact_that_its_reply_rested_on(well):
    app = Product(well)
    app.judge(app.answer("Hi?", "Hi."), "correction", "Always answer in French.")
    well.flywheel()
    app.judge(app.answer("Good morning?", "Bonjour."), "like")
    app.send(content="Name my dog.")
    app.judge(app.send(role="assistant", content="Biscuit.", recall_id="not logged"), "like")
    found = rows(only(well.flywheel().datasets), "sft")
    prompts = {said_in(row["completion"])[0]: said_in(row["prompt"])[-1] for row in found}
    assert "French" in prompts["Bonjour."]
    assert "dog is called Biscuit" in prompts["Biscuit."]


def test_restore_undoes_no_opt_out(home, tmp_path):
    with Lorewell(home, shards=1) as well:
        liking(well, "ana", "Zebraville")
        well.flywheel()
        well.backup(tmp_path / "backup")
        well.opt_out(user_id="ana")
    Lorewell.restore(tmp_path / "backup", home)
    with Lorewell(home) as well:
        well.flywheel()
    assert "Zebraville" not in everything_in(home)


def test_corrected_reply_is_shown_the_corrected_memory(well):
    app = Product(well)
    app.judge(app.answer("Where do I live?", "In Porto."), "correction", "You live in Ghent.")
    prompt = only(rows(only(well.flywheel().datasets), "sft"))["prompt"][-1]["content"]
    assert "Ghent" in prompt
    assert "Porto" not in prompt


def test_right_memories_lie_among_distractors_and_some_rows_have_none(well):
    towns = ["Porto", "Ghent", "Tartu", "Lyon", "Graz", "Cork", "Bern", "Pisa", "Riga", "Oslo"]
    for town in towns:
        liking(well, town.lower(), town)
    dataset = only(well.flywheel().datasets)
    found = [
        (r["prompt"][0]["content"], r["completion"][0]["content"]) for r in rows(dataset, "rag")
    ]
    without = [prompt for prompt, answer in found if answer == NOT_IN_MEMORY]
    assert 0 < len(without) < len(found) - len(without) == len(towns)
    assert all("oboe" in prompt for prompt, _ in found)
    assert all("lives in" not in prompt for prompt in without)
    assert {
        "anchor": "Where do I live?",
        "positive": "User lives in Oslo.",
        "negative": "User plays the oboe.",
    } in rows(dataset, "triplets")
    trace = pl.read_parquet(Path(dataset.folder, "trace.parquet"))
    assert trace.group_by("user").agg(pl.n_unique("split"))["split"].max() == 1
    assert dataset.users["test"] >= 1
    assert sum(dataset.users.values()) == len(towns)


def test_rows_are_masked_deduplicated_and_gated(well, home):
    for user in ("ana", "ben"):
        app = Product(well, user, past=[])
        asked = "Mail ana@example.org or ring +32 470 12 34 56. My password is hunter-22!"
        app.judge(app.answer(asked, "I will write to 12 Baker Street.", memory=False), "like")
    app.judge(app.answer("Again?", "Same.", memory=False), "regenerate")
    app.again("same.")
    dataset = only(well.flywheel().datasets)
    assert (len(rows(dataset, "sft")), dataset.duplicates, dataset.withheld) == (1, 1, 1)
    well.note_model("m", folder=dataset.folder)
    assert [gate.check for gate in dataset.gates if gate.failures] == [
        "What is chosen is not what is rejected"
    ]
    assert [
        it for it in ("example.org", "470", "hunter", "Baker") if it in everything_in(home)
    ] == []
    assert well.erase(user_id="ana").models == well.erase(user_id="ben").models == ("m",)


def test_erased_users_rows_leave_every_version_and_the_receipt_names_the_models(well, home):
    for user, town in [("ana", "Zebraville"), ("ben", "Ghent"), ("cy", "Tartu")]:
        liking(well, user, town)
        newest = only(well.flywheel().datasets)
        well.note_model(f"model of {user}'s day", folder=newest.folder)
    assert "Zebraville" in everything_in(home)
    receipt = well.erase(user_id="ana")
    assert "Zebraville" not in everything_in(home)
    assert receipt.training_rows == sum(each.removed for each in well.datasets()) > 0
    assert "model of ana's day" in receipt.models
    assert well.erase(user_id="dee").models == ()
    assert {said_in(row["completion"])[0] for row in rows(newest, "sft")} == {
        "You live in Ghent.",
        "You live in Tartu.",
    }
    assert well.flywheel().datasets == ()
    with pytest.raises(NotFoundError):
        well.note_model("another tenant's", folder=newest.folder, tenant="other")


def test_erased_session_takes_its_rows_and_leaves_the_rest(well, home):
    app = liking(well, "ana", "Ghent", session_id="s1")
    app.fields["session_id"] = "s2"
    app.judge(app.answer("Spell ZEBRA-7731.", "No."), "correction", "It is ZEBRA-7731, spelt out.")
    well.flywheel()
    assert well.erase(user_id="ana", session_id="s2").training_rows == 2
    well.flywheel()
    assert "ZEBRA" not in everything_in(home) + str([*well.export_lines()])
    assert len(rows(well.datasets()[-1], "sft")) == 1


def test_deleted_memory_is_in_no_later_version(well):
    liking(well, "u1", "Zebraville")
    well.flywheel()
    well.delete(about("oboe", well).id, user_id="u1")
    dataset = only(well.flywheel().datasets)
    assert "oboe" not in json.dumps([rows(dataset, kind) for kind in dataset.rows])
    well.delete(about("Zebraville", well).id, user_id="u1")
    assert only(well.flywheel().datasets).users == {}


def test_opt_out_holds_through_erasure_and_export_until_it_is_undone(well, home, tmp_path):
    liking(well, "ana", "Zebraville")
    well.flywheel()
    well.opt_out(user_id="ana")
    assert "Zebraville" not in everything_in(home)
    well.export(tmp_path / "export")
    with Lorewell(tmp_path / "other", shards=1) as other:
        other.import_file(tmp_path / "export")
        assert other.flywheel().datasets == ()
    well.opt_out(user_id="ben")
    well.erase(user_id="ben")
    ben = Product(well, "ben", past=[])
    ben._start = datetime.now(UTC)
    ben.judge(ben.answer("Hi?", "Hello."), "like")
    assert well.flywheel().datasets == ()
    well.opt_out(user_id="ana", opted_out=False)
    assert len(rows(only(well.flywheel().datasets), "sft")) == 1


def test_retention_reaches_earlier_versions(home):
    with Lorewell(home, shards=1, retention_days=400) as well:
        liking(well, "ana", "Zebraville")
        well.flywheel()
        well.nightly(later := datetime.now(UTC) + timedelta(days=401))
        well.flywheel(later)
        assert "Zebraville" not in everything_in(home)


def test_tenants_have_their_own_data_sets_and_old_versions_go(well, monkeypatch):
    monkeypatch.setattr(files, "KEPT_VERSIONS", 2)
    liking(well, "ana", "Ghent")
    for town in ("Lyon", "Graz", "Cork"):
        liking(well, town, town, tenant="../acme")
        well.flywheel()
    assert [each.version for each in well.datasets(tenant="../acme")] == [2, 3]
    assert len(rows(only(well.datasets()), "sft")) == 1


def test_rewrite_that_a_crash_cut_short_leaves_one_whole_version(home, monkeypatch):
    rename = Path.rename

    def crashing(path, target):
        if path.suffix == ".new":
            raise RuntimeError
        return rename(path, target)

    with Lorewell(home, shards=1) as well:
        liking(well, "ana", "Zebraville")
        liking(well, "ben", "Ghent")
        well.flywheel()
        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", crashing)
            with pytest.raises(RuntimeError):
                well.erase(user_id="ana")
        assert len(rows(only(well.datasets()), "sft")) == 1
        assert "Zebraville" not in everything_in(home)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("write to 'o.neil+x@mail.co.uk'.", "write to '[email]'."),
        ("call (415) 555-0132, or 0470/12.34.56.", "call [phone], or [phone]."),
        ("tel.+44 20 7946 0958 or 4155550132", "tel.[phone] or [phone]"),
        ("612345678, tel/0470123456, 电话13812345678", "[phone], tel/[phone], 电话[phone]"),
        ("请写给ana@example.org谢谢", "请写给[email]谢谢"),
        ("12 rue de Rivoli; Rua Augusta 100; 221b baker street", "[address]; [address]; [address]"),
        ("ts=1700000001, ISBN 978-0-306-40615-7, git@github.com:a/b", None),
        ("06 12 34 56 78", "[phone]"),
        ("at 221B Baker Street, or Kerkstraat 5", "at [address], or [address]"),
        ("IBAN BE71 0961 2345 6769", "IBAN [account]"),
        ("my Instagram is @ana_b", "my Instagram is [handle]"),
        ("[2026-03-02] 2026-03-02 09:00, 02/03/2026, (1990-2020)", None),
        ("1,250,000 or 2 500 000 or 3.14159265, $12345678, v10.2.3.400", None),
        ("@property and 1 2 3 4 5 6 7 8", None),
    ],
)
def test_contact_details_are_masked_and_other_numbers_are_not(text, masked):
    assert mask_contacts(text) == (masked or text) == mask_contacts(masked or text)
