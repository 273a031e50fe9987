from repro.intake.reading import read_facts


def test_a_long_log_hides_none_of_the_facts_inside_it():
    log = [f"step {step} loss 0.{step}" for step in range(3000)]
    error = ["Traceback (most recent call last):", '  File "a.py", line 1, in <module>', "    f()", "KeyError: 'x'"]
    facts = read_facts("\n".join(["It fails", *log[:1500], "transformers==4.27.0", *log[1500:], *error, *log]))
    assert facts.failure.value.type == "KeyError"
    assert [mention.line.number for mention in facts.mentions] == [1502]
