"""Results for people: annotated video and the HTML report."""
