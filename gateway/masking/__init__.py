"""Keep values from the provider, and give them back to the caller.

`call` and `restore` run in the serving process. `masker` needs the redactor, so only a worker imports it.
"""
