class SettingsError(ValueError):
    """The settings are malformed or contradict each other."""


class UnsupportedSettingError(SettingsError):
    """A valid setting cannot take effect on this model or machine, or in this version."""


class CaptureError(RuntimeError):
    """The model does something that a CUDA graph cannot hold, such as reading a tensor's value on the host."""
