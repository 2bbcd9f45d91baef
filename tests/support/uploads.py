"""Upload API requests, as the Import page makes them."""

from tests.support.factories.projects import run_jobs


def start_upload(client, files, slug="icu", **roles):
    listed = [
        {"name": name, "size": len(data), "role": roles.get(name, "films")} for name, data in files.items()
    ]
    return client.post(f"/api/projects/{slug}/uploads/", {"files": listed}, format="json").json()


def put_chunk(client, upload, number, piece, offset=0):
    address = f"/api/uploads/{upload['id']}/files/{number}/?offset={offset}"
    return client.put(address, piece, content_type="application/octet-stream")


def finish_upload(client, upload):
    return client.post(f"/api/uploads/{upload['id']}/finish/")


def upload_files(client, files, slug="icu", **roles):
    upload = start_upload(client, files, slug, **roles)
    for number, data in enumerate(files.values()):
        put_chunk(client, upload, number, data)
    assert finish_upload(client, upload).status_code == 200
    run_jobs()
    return upload, client.get(f"/api/uploads/{upload['id']}/", headers={"Upload-Key": upload["key"]}).json()
