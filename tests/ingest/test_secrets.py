import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell.core.ingest.secrets import is_secret_name, mask

# Keys are put together here so that no scanner takes this file for a leak.
NOISE = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
JWT = "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiIxIn0." + NOISE
PEM_START = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + NOISE * 2
PEM = PEM_START + "\n-----END RSA " + "PRIVATE KEY-----"
PREFIXES = ["sk-", "sk-proj-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-", "hf_"]
KEYS = [prefix + NOISE for prefix in [*PREFIXES, "xoxb-", "AIza"]] + ["AKIA" + "A1B2" * 4]

SECRETS = [
    *(("Use {} for now.", secret) for secret in [*KEYS, JWT, PEM]),
    ("First line\n{}", KEYS[0]),
    ("Here: {}\nIs it whole?", PEM_START),
    ("The login is postgres://app:{}@db.invalid/shop", "FAKE-pw-0000"),
    ("redis://:{}@cache.invalid:6379", "p@ss"),
    ("https://ana:{}@git.invalid/repo", "a/b#c"),
    ("Authorization: Basic {}", "YW5hOmh1bnRlcg=="),
    ("curl -H 'Authorization: Bearer {}' api.invalid", "abc.def.ghi"),
    ("send Bearer {} along", NOISE),
    ("curl -u ana:{} api.invalid", "hunter"),
    ("Cookie: {}", f"session={NOISE}; theme=dark"),
    ("mysql -u root -p{} shop", "hunter2"),
    ("sshpass -p '{}' ssh bob@host.invalid", "FAKEpass99"),
    ('sshpass -v -p "{}" scp a.txt host.invalid:', "two words"),
    ("sshpass -p{} ssh -p 2222 host.invalid", "hunter"),
    ("SSHPASS={} sshpass -e ssh host.invalid", "hunter"),
    ("docker login -u bob -p {} registry.invalid", "hunter"),
    ("redis-cli -h cache.invalid -a {} ping", "hunter"),
    ("sqlcmd -U sa -P {}", "hunter"),
    ("unzip -P {} a.zip", "hunter"),
    ("ldapsearch -x -w {}", "hunter"),
    ("login --password {} --quiet", "hunter2"),
    ("password={}", "swordfish"),
    ("DB_PASSWORD={}\nDB_HOST=db", "s3cr3t!"),
    ("Server=db;Password={};Database=shop", "Tr0ub4dor&3"),
    ("https://api.invalid/?key={}&page=2", NOISE),
    ("AWS_SECRET_ACCESS_KEY={}", "wJalr/K7MDENG+bPxRfi"),
    ("token: {}", NOISE),
    ("password: {}", "swordfish"),
    ("**Password:** {}", "hunter2"),
    ('password = "{}"', "two words"),
    ("config['SECRET_KEY'] = '{}'", "mysecret"),
    ('{{"apiKey": "{}", "n": 1}}', "abcdef"),
    ("<password>{}</password>", "hunter"),
    ("My password is {}.", "hunter2"),
    ("my password is {}", "butterfly"),
    ("my password is {} can you remember it", "sunshine"),
    ("my password is {}", "blue_horse"),
    ("The wifi password for the office is “{}”, thanks", "open sesame"),
    ("I changed my password to {} today", "Blue42sky"),
    ("my passphrase is {}.", "correct horse battery staple"),
    ("My PIN is {}.", "4821"),
    ("the pin for my bank card is {}", "482113"),
    ("cvv: {}", "123"),
    ("Card {} exp 12/26", "4111 1111 " + "1111 1111"),
    ("paid with {}.", "5555-5555-" + "5555-4444"),
    ("amex {}", "3782822" + "46310005"),
]

HARMLESS = [
    "I use a password manager",
    "I forgot my password again.",
    "My password is too short, and the old password is expired.",
    "my password is weak!",
    "The password is stored in the vault.",
    "Password: must be 8 characters",
    "The secret is practice. The key is 10x effort.",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "id 41111111-1111-1111-8111-411111111111",
    "password = request.form['password']",
    "password = os.environ['DB_PASSWORD']",
    "connect(user=user, password=password, api_key=settings.api_key)",
    "def login(password: str, token: Optional[str] = None):",
    "if password == other: return",
    "const password = req.body.password;",
    "password = hashedPassword",
    "password: ${DB_PASSWORD}",
    "api_key = 'YOUR_API_KEY'",
    "postgres://app:${PASSWORD}@db.invalid/shop",
    "http://shop.invalid:8080/users/@ana",
    "Authorization: Bearer <token>",
    "the bearer of bad news",
    "max_tokens=4096, key='column12'",
    "a task-based-approach-to-learning-2024 with sk-learn",
    "sshpass -f secret.txt ssh -p 2222 host.invalid",
    'sshpass -p "$PASSWORD" ssh host.invalid',
    "docker login && docker run -p 8080:80 shop",
    "Wire it to pin 13.",
    "Order 4111111111111112 at 1709371200000, call +44 20 7946 0958",
    "pi is not 3.4111111111111111",
]


@pytest.mark.parametrize(("template", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_secret_is_masked_and_the_rest_is_kept(template, secret):
    assert mask(template.format(secret)) == template.format("[secret]")


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_and_code_pass_unchanged(text):
    assert mask(text) == text


@pytest.mark.parametrize(("template", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_secret_is_masked_in_a_raw_line_that_was_cut_short(template, secret):
    text = template.format(secret)
    row = io.StringIO()
    csv.writer(row).writerow(["ana", text])
    for line in json.dumps({"content": text}, ensure_ascii=False)[:-1], row.getvalue():
        assert secret.splitlines()[-1] not in mask(line).replace("[secret]", "")


def test_value_whose_closing_quote_is_missing_is_masked():
    assert (
        mask('{"user_id": "ana", "password": "hunt') == '{"user_id": "ana", "password": "[secret]'
    )


@pytest.mark.parametrize(
    "piece",
    ["a", " ", "password=", 'password:"', "://a:", "eyJ", "4111 1111 1111 1111 ", PEM_START, "\\"],
    ids=range(9),
)
def test_secret_after_a_long_run_of_awkward_text_is_masked(piece):
    assert mask(piece * (100_000 // len(piece)) + f"\n. {KEYS[0]}").endswith("[secret]")


PIECES = [
    *(secret for _, secret in SECRETS),
    *["password", "my password is ", "token", "pin", "Bearer ", "://a:", "[secret]", "1234"],
    *"=: \"'\\\n@,.-_",
]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=10).map("".join))
def test_masking_twice_changes_nothing_more(text):
    assert mask(mask(text)) == mask(text)


@pytest.mark.parametrize(
    "key",
    [
        "password",
        "Password2",
        "db_pass",
        "api_key",
        "apiKey",
        "APIKEY",
        "X-Api-Key",
        "PIN",
        "Authorization",
        "accessToken",
        "token",
        "client_secret",
        "Set-Cookie",
        "private key",
    ],
)
def test_key_names_a_secret(key):
    assert is_secret_name(key)


@pytest.mark.parametrize(
    "key", ["", "key", "author", "max_tokens", "has_password", "next_page_token", "boarding_pass"]
)
def test_key_names_no_secret(key):
    assert not is_secret_name(key)
