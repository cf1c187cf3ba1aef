"""Results as pages, JUnit, Markdown and bills of materials."""
