"""The models, as the papers write them. All other code uses them through `interface.Model`."""
