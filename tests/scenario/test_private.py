import shlex

import pytest

from repro.scenario.model import Scenario
from repro.scenario.private import Secrets, stored_form
from repro.secrets import redact_words, secrets_among


@pytest.mark.parametrize(
    "line",
    [
        "train --password @ --epochs 3",
        "train --token=@",
        "train -password @",
        "train --hf_token @",
        "train --hub-token=@",
        "train --apiKey @",
        "train --wandb-api-key @",
        "train --client-secret @",
        "train --db-pass @",
        "train --aws-secret-access-key @",
        "env API_KEY=@ train",
        "env PGPASSWORD=@ train",
        "env TOKEN_FOR_HUB=@ train",
        "repro run --env=API_KEY=@",
        "repro run --set env.API_KEY=@",
        "train db.password=@ +logger.api_key=@",
        "curl -u me:@",
        "curl -H 'Authorization: Bearer @'",
        "curl -H 'X-Api-Key: @'",
        "curl 'https://example.org/data?token=@&page=2'",
        "sh -c 'API_KEY=@ train --lr 1 --password @ && test --token=\"@\"'",
        "sh -c \"train --verbose --password '@'\"",
        """train --config '{"password": "@", "lr": 1}'""",
    ],
)
def test_a_secret_among_arguments_is_hidden_and_nothing_else_is(line):
    for secret in ("x", "hunter2", "p4$$w0rd=/+.-long"):
        words = [word.replace("@", secret) for word in shlex.split(line)]
        assert redact_words(words) == [word.replace("@", "***") for word in shlex.split(line)]
        assert set(secrets_among(words)) == {secret}


def test_a_secret_may_hold_spaces_or_start_with_a_dash():
    assert redact_words(["--password", "-a b", "--token=c d"]) == ["--password", "***", "--token=***"]


@pytest.mark.parametrize(
    "line",
    [
        "train --max-new-tokens 20 --tokenizer gpt2 --token-limit 512 --eos_token_id 2 --key loss",
        "train --pad-token '<pad>' --eos_token=END --placeholder_token '<cat>' --max-token 9 PAD_TOKEN=x",
        "train --use_auth_token True --password-file secrets.txt --no-auth data.csv --token --verbose",
        "train --forward-pass 2 --bypass x --author me --user 1000:1000",
        "python -u train.py -k 'token == 1' tests/test_token.py::test_password",
        "sh -c 'train --token $HF_TOKEN --password=\"${PASSWORD}\" --secret $(cat file)'",
        "python -c 'import os; token=os.environ[\"A\"]'",
    ],
)
def test_ordinary_arguments_stay(line):
    assert redact_words(shlex.split(line)) == shlex.split(line)


def test_what_a_script_prints_loses_the_secrets_of_its_arguments():
    scenario = Scenario(script="hunter2/a.py", args=("--password", "hunter2", "--token=abc"))
    printed = "Namespace(password='hunter2', token='abc') hunter2 refused by hunter22 in abc.py"
    assert (
        Secrets.of(scenario).text(printed) == "Namespace(password='***', token='***') *** refused by hunter22 in abc.py"
    )
    assert stored_form(scenario) == {"script": "hunter2/a.py", "args": ["--password", "***", "--token=***"]}
