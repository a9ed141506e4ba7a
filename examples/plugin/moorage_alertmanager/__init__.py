"""Alertmanager silences. Every command imports this module, so it only names the parts."""

from moorage.sdk import Provider

PROVIDER = Provider(
    __name__,
    kinds={"alertmanager_silence": ".silence:Silence"},
    actions={"silence-alerts": ".silence_alerts:SilenceAlerts"},
)
