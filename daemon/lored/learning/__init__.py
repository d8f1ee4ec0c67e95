"""What Lore learns from sessions: fixes, proposed rules and hand-offs."""
