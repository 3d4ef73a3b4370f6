"""Images, scribbles and masks, read and written."""
