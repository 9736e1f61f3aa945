"""What all commands share: the option parser, HTK's standard options and reporting."""
