"""The program that a runner starts in an environment."""

if __name__ == "__main__":
    __import__("_repro_payload.agent").agent.main()
