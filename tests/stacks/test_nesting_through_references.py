from support.kube_stacks import document


def test_references_cannot_nest_a_value_deeper_than_can_be_stored(world):
    def resource(number):
        value = f"${{m{number - 1}.manifest.x}}" if number else 1
        for _ in range(85):
            value = {"a": value}
        # Of a kind that the cluster lacks so far, so that no dry run judges its fields.
        manifest = document("ConfigMap", f"m{number}", x=value)
        manifest |= {"apiVersion": "example.com/v1", "kind": "Widget"}
        return {"kind": "kubernetes_manifest", "cluster": "shop", "manifest": manifest}

    def plan(count):
        return world.plan({"stack": "s", "resources": {f"m{n}": resource(n) for n in range(count)}})

    world.sim.seed_cluster("shop")
    assert plan(2).state == "succeeded"
    refused = plan(3)
    assert refused.state == "failed" and "more than 180 levels deep" in refused.error
