"""Which later turns end an earlier fact, and which leave it."""

import pytest

from support.reading import live_after, most

ZALTO_AM, ZALTO_PM = "I take 5 mg of Zalto in the morning", "I take 15 mg of Zalto at night"
UPDATES = {
    "I drive a Saab": [
        "I drive a Volvo now",
        "i drive a honda now",
        "I drive a Lancia these days",
        "I'm driving a Volvo these days",
        "I drive a van now",
        "My new car is a Volvo",
        "I drive a Volvo instead of the Saab",
        "I replaced my Saab with a Volvo",
        "I traded in my car for a Volvo",
        "I sold my Saab to my brother for $900",
        "I sold the car last week",
        "I gave up my car",
        "I no longer have a car",
        "I don't have the Saab anymore",
    ],
    "I drive a blue Saab 900": ["I sold my Saab", "I no longer drive a Saab"],
    "I drive a Lancia": ["I drive a Volvo now", "I got rid of my Lancia", "I sold my Lancia"],
    "My car is a Saab": ["I drive a Volvo now", "We sold our Saab"],
    "I ride a Ducati": ["I ride a Triumph now"],
    "I have an iPhone": ["I switched to a Pixel", "I've switched to Android", "I use a Pixel now"],
    "I have an iPhone 13": ["I upgraded to an iPhone 16", "I swapped my iPhone for a Pixel 9"],
    "My phone is an iPhone": [
        "I switched to a Pixel",
        "I switched from an iPhone to a Samsung Galaxy",
        "I got rid of my iPhone",
    ],
    "I use an iPhone": ["My phone is a Pixel now", "I sold my iPhone"],
    "I own a red canoe": ["I sold my canoe"],
    "I have a gym membership": ["I cancelled my gym membership"],
    "I use Vim": [
        "I switched from Vim to Emacs",
        "I switched to Emacs from Vim last week",
        "I use Emacs instead of Vim",
        "I replaced Vim with Helix",
        "I ditched Vim",
        "i switched from vim to emacs",
    ],
    "I switched to Vim yesterday": ["I switched from Vim to Emacs", "I stopped using Vim"],
    "We use Jira": ["We moved from Jira to Linear"],
    "I drink coffee": [
        "I drink tea instead of coffee now",
        "Instead of coffee, I drink tea now",
        "I switched from coffee to tea",
    ],
    ZALTO_AM: [
        "I stopped taking Zalto",
        "i stopped taking zalto",
        "I stopped taking Zalto two weeks ago because of the headaches",
        "I stopped taking Zalto when I got pregnant",
        "I stopped taking Zalto in the morning",
        "I no longer take Zalto",
        "I don't take Zalto any more",
        "I used to take Zalto",
        "I've stopped Zalto",
        "I came off Zalto",
        "I'm off Zalto now",
        "I'm no longer on Zalto",
        "My doctor took me off Zalto",
        "My doctor switched me from Zalto to Brevia",
        "I switched from Zalto to Brevia",
        "I take Brevia instead of Zalto",
        "I take 2 mg of Brevia instead of Zalto now",
    ],
}
NO_UPDATES = {
    "I drive a Saab": [
        "I drive a Volvo",
        "I have a Volvo now",
        "I bought a Volvo",
        "I also drive a Volvo now",
        "I drive a Volvo for work now",
        "At work I drive a Volvo now",
        "I drive a Volvo on Sundays now",
        "I drive a Volvo now when it snows",
        "I'm driving a Volvo right now",
        "I drive a forklift now",
        "I drive a Saab 900 now",
        "I ride a Honda now",
        "My wife drives a Volvo now",
        "My brother sold his Saab",
        "I sold my old car",
        "I sold my car in 2009",
        "I used to have a car",
        "I might switch to a Volvo",
        "I haven't sold my Saab",
    ],
    "I have an iPhone": [
        "I switched to a Pixel Watch",
        "I switched to a MacBook",
        "I switched to Emacs",
        "I switched to a Pixel for a week",
        "I switched to a Pixel in 2017",
        "I'm thinking of switching to a Pixel",
        "My work phone is a Pixel now",
        "I stopped using my iPhone at night",
        "I use my iPad instead of my iPhone",
        "I sold my iPhone case",
    ],
    "I have an iPhone 16": ["I sold my old iPhone", "I sold my iPhone 11"],
    "I have an iPhone for work": ["I switched to a Pixel"],
    "I have a Pixel": ["I switched to Android"],
    "I have a beach house": ["I sold my house"],
    "I keep chickens": ["I eat tofu instead of chicken now"],
    "I like Vim": ["I switched from Vim to Emacs"],
    "I drink coffee": [
        "I sometimes drink tea instead of coffee",
        "I drink tea instead of coffee on Sundays",
        "I drink tea instead of coffee in the evening",
        "I drink tea now",
    ],
    ZALTO_AM: [
        "I stopped taking Brevia",
        "I stopped taking Zalto at night",
        "I stopped taking Zalto with food",
        "I stopped taking Zalto for a week",
        "I no longer take Zalto when I travel",
        "I used to take 20 mg of Zalto",
        "I haven't stopped taking Zalto",
        "I want to stop taking Zalto",
        "Should I stop taking Zalto?",
        "I'm going to stop taking Zalto",
        "My mum stopped taking Zalto",
    ],
}


COMMON_UPDATES = [
    ("I live in Porto.", "I've moved to Ghent."),
    ("I live in Porto.", "I live in Tartu now."),
    ("I live in Porto.", "just moved to ghent"),
    ("I live in Porto.", "We relocated to Ghent in January"),
    ("I live in Porto.", "I've settled in Ghent"),
    ("I live in Porto.", "My new home is Ghent"),
    ("I live in Porto.", "I don't live in Porto anymore"),
    ("I work at Fernway.", "I started a new job at Brill"),
    ("I work at Fernway.", "new job at Brill!"),
    ("I work at Fernway.", "I changed jobs and now work for Brill"),
    ("I work at Fernway.", "I quit my job"),
    ("I work at Fernway.", "got laid off yesterday"),
    ("I work at Fernway.", "I'm no longer at Fernway"),
    ("I love olives.", "not into olives anymore"),
    ("I'm a nurse.", "I'm a teacher now"),
    ("I love olives.", "I can't stand olives any more."),
    ("I love olives.", "I no longer like olives"),
    ("I love olives.", "olives are gross"),
    ("I'm vegetarian.", "I eat meat again"),
    ("I drive a van.", "I no longer have a van"),
    ("I take 5 mg of Zalto.", "My doctor raised my Zalto from 5 mg to 10 mg"),
    ("I take 5 mg of Zalto in the morning.", "I take Zalto 10mg every morning"),
    ("I live in Rome", "I used to live in Rome"),
    ("I live in Porto", "I left Porto"),
    ("I work at Fernway", "I left Fernway last week"),
    ("I work at Fernway", "I quit my job at Fernway"),
    ("I drive a van", "I sold my van"),
    ("I own a van", "got rid of my old van"),
    ("I have a cat", "my cat died"),
    ("I smoke", "I quit smoking"),
    ("I smoke", "I gave up smoking"),
    ("I drink coffee", "I quit coffee"),
    ("I play chess", "I gave up chess"),
    ("I love olives", "I've gone off olives"),
    ("I'm dating Jo", "me and jo broke up"),
]
COMPATIBLE = [
    ("I take 5 mg of Zalto in the morning.", "I take 15 mg of Zalto in the evening."),
    ("I work at Fernway.", "I also run the Fernway chess club."),
    ("I work at Fernway.", "I also work at Brill."),
    ("I work at Fernway.", "I'm working on a poster for a bakery."),
    ("I work at Fernway.", "I lost my job in 2009."),
    ("I'm a nurse.", "I'm an amateur photographer."),
    ("I live in Porto.", "My sister lives in Oslo."),
    ("I live in Porto.", "I own a flat in Bristol."),
    ("I live in Porto.", "I'm in Berlin until Friday."),
]


def pairs(table):
    return [(earlier, later) for earlier, laters in table.items() for later in laters]


def test_common_updates_end_the_old_fact():
    most(COMMON_UPDATES, lambda pair: live_after(*pair) == [], share=0.88)


def test_update_under_another_predicate_ends_the_old_fact():
    most(pairs(UPDATES), lambda pair: live_after(*pair) == [], share=0.85)


def test_facts_that_can_both_hold_stay():
    most(COMPATIBLE, lambda pair: live_after(*pair) == [pair[0]], share=0.85)


def test_change_that_leaves_room_for_the_old_fact_does_not_end_it():
    most(pairs(NO_UPDATES), lambda pair: live_after(*pair) == [pair[0]], share=0.78)


@pytest.mark.parametrize("later", ["I drive a Volvo now", "I sold my car"])
def test_change_that_fits_two_things_does_not_end_both(later):
    assert live_after("I drive a Saab", "I own a Fiat", later)


def test_stopping_a_drug_ends_every_dose_and_stopping_one_dose_only_that():
    assert live_after(ZALTO_AM, ZALTO_PM, "I stopped taking Zalto") == []
    assert live_after(ZALTO_AM, ZALTO_PM, "I stopped taking Zalto at night") == [ZALTO_AM]


def test_car_sold_just_after_a_new_one_came_is_the_old_one():
    turns = ["I drive a Saab", "I bought a Volvo", "I sold my car"]
    assert "I bought a Volvo" in live_after(*turns, days_apart=3)


def test_update_said_again_does_not_end_what_came_since():
    turns = ["I drive a Volvo now", "I bought a canoe", "I drive a Volvo now"]
    assert live_after(*turns) == turns[:2]
