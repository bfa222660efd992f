"""The op table: Paddle's ops by name, on the engine. Every way to call an op ends here."""
