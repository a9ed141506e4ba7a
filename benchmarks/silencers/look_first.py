"""The peers' step, made idempotent as their docs ask: it looks before it creates."""

import plain


def silence(cluster):
    listed = plain.client.get("/silences", params={"filter": f'cluster="{cluster}"'})
    for each in listed.raise_for_status().json():
        if each["comment"] == f"quiet {cluster}" and each["status"]["state"] != "expired":
            return each["id"]
    return plain.silence(cluster)
