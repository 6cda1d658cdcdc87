"""The web app of `hullsight watch`: its page, its health and its metrics."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import generate_latest

from hullsight.core.version import __version__
from hullsight.server.auth import Access
from hullsight.server.watch.metrics import registry_of
from hullsight.server.watch.routes_cameras import add_camera_routes, add_editor_routes
from hullsight.server.watch.routes_passages import add_count_routes, add_passage_routes
from hullsight.server.watch.service import WatchService
from hullsight.server.web import STATIC, guarded_app


class _Exposition(Response):
    media_type = "text/plain; version=0.0.4; charset=utf-8"


def create_app(service: WatchService, access: Access) -> FastAPI:
    description = "Cameras, passages and counts. A time without an offset is the site's."
    app = guarded_app(access, description, service.site_path.resolve().parent)
    registry = registry_of(service)

    @app.get("/api/health")
    def health(response: Response) -> dict[str, str]:
        """Answers 503 if the service is stuck or failing. It is open, so it names nothing."""
        found = service.health()
        response.status_code = 200 if found.ok else 503
        return {"status": found.status, "version": __version__}

    @app.get("/metrics", response_class=_Exposition)
    def metrics() -> Response:
        """For Prometheus."""
        return _Exposition(generate_latest(registry))

    for add_routes in add_camera_routes, add_editor_routes, add_passage_routes, add_count_routes:
        add_routes(app, service)
    app.mount("/shared", StaticFiles(directory=STATIC))
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app
