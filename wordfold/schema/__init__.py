"""The settings, the conversation and the result, typed once for writers and readers."""
