"""Finds work, fixes the chores that written policy calls safe, and puts the rest in the inbox."""
