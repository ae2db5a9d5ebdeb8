"""Every kind of work on the production parts while things break, judged by witnesses that are outside the product."""
