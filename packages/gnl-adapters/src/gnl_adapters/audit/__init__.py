"""An opt-in audit of series by Gemini, grounded in Google Search. It only ever proposes rules."""
