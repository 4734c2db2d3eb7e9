"""What an organiser does before launch: pack a challenge, audit it and rehearse it."""
