import pytest

from support.diary import ask, rolled_up, write

GARDEN = [
    ("02-02", "Help me draft a proposal titled 'Community Garden on Mill Lane'."),
    (
        "02-02",
        "The goals are to grow vegetables for the food bank and to teach children composting.",
    ),
    ("02-02", "The budget is $8,000."),
    ("02-02", "The partners are the parish council, the primary school and the Rotary Club."),
]
LIBRARY = [
    ("02-03", "Help me draft a proposal titled 'Community Library on Mill Lane'."),
    ("02-03", "The budget is $3,000."),
    ("02-03", "The partners are the Rotary Club and the county archive."),
]
REVISIONS = [
    ("02-20", "Let's go back to the proposal titled 'Community Garden on Mill Lane'."),
    ("02-20", "Please remove the Rotary Club from the partners."),
    ("02-20", "A: I have removed the Rotary Club."),
    ("03-05", "I need to update the Community Garden proposal."),
    ("03-05", "Change the budget from $8,000 to $9,500."),
    ("03-05", "Add 'a rainwater tank' to the deliverables."),
]
WRITE_IT = "Write out the proposal 'Community Garden on Mill Lane'."


@pytest.mark.both_ways
def test_a_revised_document_is_told_in_its_present_state(well):
    write(well, *GARDEN, *REVISIONS)
    told = ask(well, WRITE_IT).messages[-1]["content"]
    assert all(it in told for it in ("composting", "$9,500", "primary school", "rainwater tank"))
    assert not any(it in told for it in ("Rotary", "$8,000"))


def test_documents_with_like_titles_are_kept_apart(well):
    write(well, *GARDEN, *LIBRARY, *REVISIONS)
    garden, library = well.tracked(user_id="ana").documents
    assert (garden.title, library.title) == tuple(
        f"Community {it} on Mill Lane" for it in ("Garden", "Library")
    )
    assert ("Rotary" in str(garden.lines), "Rotary" in str(library.lines)) == (False, True)
    assert ask(well, "Write a proposal for 'Solar Panels at the Depot'.").rollups == ()


def test_the_assistants_draft_is_the_text_that_is_revised(well):
    draft = (
        "A: Dear Mr Hale, the boiler in flat 3 has been leaking since Monday, and the floor "
        "is now damaged. Please send an engineer by Friday. I am at home every afternoon, and you "
        "can reach me through the concierge. Yours sincerely, Ana Silva"
    )
    write(
        well,
        ("03-02", "Draft a letter to my landlord about the leaking boiler."),
        ("03-02", draft),
        ("03-04", "In the letter to my landlord, change Friday to Wednesday."),
    )
    told = rolled_up(well, "Show me the letter to my landlord.")
    assert "send an engineer by Wednesday" in told
    assert "Friday" not in told


def test_a_revision_that_cannot_be_applied_is_told_as_it_was_said(well):
    write(well, *GARDEN, REVISIONS[0], ("02-20", "Remove the bit about the scouts from the goals."))
    assert rolled_up(well, WRITE_IT).endswith("Remove the bit about the scouts from the goals.")


def test_erasing_a_revision_takes_it_back(well):
    write(well, *GARDEN, *REVISIONS)
    well.erase(user_id="ana", session_id="03-05")
    told = rolled_up(well, WRITE_IT)
    assert ("$8,000" in told, "rainwater" in told) == (True, False)


EMAIL = [
    ("03-02", "Help me write an email to my landlord."),
    ("03-02", "Say that the heating has been broken since Monday."),
    ("03-02", "Add that I will withhold the rent until it is mended."),
]


def test_an_edit_is_no_request_to_forget(well):
    edit = "Back to the email to my landlord: remove the part about withholding rent."
    write(well, *EMAIL, ("03-04", edit))
    told = rolled_up(well, "Show me the email to my landlord.")
    assert ("heating has been broken" in told, edit in told) == (True, True)


def test_a_personal_aside_is_no_part_of_the_document(well):
    aside = "By the way, my doctor diagnosed me with diabetes and prescribed metformin twice daily."
    write(well, *EMAIL[:2], ("03-02", aside), EMAIL[2])
    assert "diabetes" not in rolled_up(well, "Show me the email to my landlord.")


def test_a_shorter_draft_replaces_the_longer(well):
    long = (
        "A: Dear Mr Hale, the boiler in flat 3 has been leaking since Monday, and the floor is now "
        "damaged. Please send an engineer by Friday. I am at home every afternoon, and you can "
        "reach me through the concierge. Yours sincerely, Ana Silva"
    )
    short = (
        "A: Dear Mr Hale, the boiler in flat 3 is leaking. Please send an engineer by Friday. Ana"
    )
    turns = ["Draft a letter to my landlord about the boiler.", long, "Make it shorter.", short]
    write(well, *(("03-02", turn) for turn in turns))
    assert well.tracked(user_id="ana").documents[0].lines == (short[3:],)


def test_an_edit_is_no_standing_instruction_but_a_lasting_wish_is(well):
    edit = "Yes, please also add 'Regulatory Affairs Team' to the stakeholders."
    write(well, *GARDEN, ("02-02", edit), ("02-03", "Always answer in French."))
    [instruction] = ask(well, "Hello, what now?").procedures
    assert "French" in instruction.text


def test_a_sentence_that_is_only_described_is_not_swapped_word_for_word(well):
    edit = "Cut the composting sentence. In its place put: We will keep bees."
    write(well, *GARDEN, REVISIONS[0], ("02-20", edit))
    told = rolled_up(well, WRITE_IT)
    assert (GARDEN[1][1] in told, edit in told) == (True, True)
