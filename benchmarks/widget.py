"""A resource kind for the stub. As a script, this is the ordinary command line with it added."""

from moorage.providers.ibm.api.services import IKS
from moorage.sdk import registry
from moorage.sdk.attributes import Change, Spec, attribute
from moorage.sdk.kind import Found, Kind, Place, key
from moorage.sdk.steps import Effect, Ready, Seen, Send, Step, Waiting
from moorage.transport.calls import Call


class WidgetSpec(Spec):
    group: str = attribute(
        "What it is listed under, as a pool is under its cluster.", Change.RECREATE
    )
    name: str = attribute("Its name.", Change.RECREATE)


class Widget(Kind[WidgetSpec]):
    """A create, three polls and a verify. Like the real kinds, it reads a shared list first."""

    name = "widget"
    spec = WidgetSpec
    outputs = {"id": "Its id."}

    def locate(self, cloud, spec):
        return Place(key("widget", spec.name))

    def read(self, context):
        if not context.id and context.spec.name not in _get(
            context, f"/groups/{context.spec.group}"
        ):
            return None
        return Found(context.spec.name, {}, _get(context, f"/widgets/{context.spec.name}/detail"))

    def apply(self, context):
        name, group = context.spec.name, f"/groups/{context.spec.group}"

        def look(sent):
            if (sent and sent.accepted and _get(context, f"/widgets/{name}")) or name in _get(
                context, group
            ):
                return Seen(name)
            return Send(Call(IKS, "POST", group, body={"name": name}))

        yield Step(
            name=f"create widget {name}",
            effect=Effect.CREATE,
            look=look,
            id_from=lambda body: body["id"],
            progress=lambda: (
                Ready() if _get(context, f"/widgets/{name}")["ready"] else Waiting("busy")
            ),
            typical_seconds=3600 if name.startswith("slow") else 8,
        )

    def delete(self, context):
        return iter(())


def _get(context, path):
    return context.cloud.get(Call(IKS, "GET", path))


def register():
    kinds = {"widget": f"{__name__}:Widget"}
    registry.providers().append(registry.Provider(__name__, kinds=kinds, needs_account=True))


if __name__ == "__main__":
    from moorage.interfaces.cli import main

    register()
    main()
