from support.diary import ask, rolled_up, write

TASTES = [
    ("01-05", "I love westerns."),
    ("01-06", "I really like film noir."),
    ("01-07", "I hate horror movies."),
    ("01-08", "I watched Casablanca last night and loved it."),
    ("01-09", "I watched Psycho and really didn't like it."),
    ("01-10", "I'm a big fan of Frank Capra's films."),
    ("01-11", "I can't stand musicals."),
    ("01-12", "I enjoy documentaries."),
    ("01-13", "I love war films."),
    ("02-05", "I used to like film noir, but now I prefer comedies."),
    ("02-06", "I used to hate horror movies, but I really enjoy them now."),
]
SUGGEST = "Can you recommend a movie?"


def test_a_suggestion_is_asked_for_with_the_present_tastes(well):
    write(well, *TASTES)
    likes, dislikes, *_ = rolled_up(well, SUGGEST).splitlines()
    assert all(it in likes for it in ("westerns", "Casablanca", "comedies", "horror"))
    assert all(it in dislikes for it in ("Psycho", "musicals"))
    assert "noir" not in likes + dislikes
    assert "I hate horror movies" not in ask(well, SUGGEST).messages[-1]["content"]


def test_a_few_tastes_are_told_in_their_own_turns(well):
    write(well, *TASTES[:3])
    prompt = ask(well, SUGGEST)
    assert prompt.rollups == ()
    assert "westerns" in str(prompt.messages)
