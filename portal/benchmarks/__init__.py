"""Every `benchmark`, and the scratch labs that they run in. The product imports none of this."""
