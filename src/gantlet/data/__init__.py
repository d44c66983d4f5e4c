"""Tables, the files that hold them, and the public facts about their columns."""
