"""Carries out one operation of a plan, a step at a time. Every write goes through here."""
