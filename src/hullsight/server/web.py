"""What the apps of `serve` and `watch` share: the guard, signing in and the form of errors."""

from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from hullsight.core.errors import HullsightError, OutputError
from hullsight.core.version import __version__
from hullsight.server.auth import Access, Guard
from hullsight.server.messages import describe
from hullsight.server.schemas import BusyError, NotFoundError, NotReadyError, TooLargeError

STATIC = Path(__file__).parent / "static"
CACHED = {"Cache-Control": "private, max-age=86400"}
_STATUSES = {
    NotFoundError: 404,
    NotReadyError: 409,
    TooLargeError: 413,
    BusyError: 429,
    OutputError: 507,
}


class Jpeg(Response):
    media_type = "image/jpeg"


def guarded_app(access: Access, description: str, folder: Path) -> FastAPI:
    """Paths under `folder` are left out of its errors."""
    app = FastAPI(
        title="Hullsight",
        version=__version__,
        description=description,
        # Both would load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Guard, access=access)

    @app.exception_handler(OSError)
    @app.exception_handler(HullsightError)
    def explain(_: Request, error: HullsightError | OSError) -> Response:
        status = 507 if isinstance(error, OSError) else _STATUSES.get(type(error), 422)
        return JSONResponse({"detail": describe(error, folder)}, status)

    @app.exception_handler(RequestValidationError)
    def explain_request(_: Request, error: RequestValidationError) -> Response:
        faults = [f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()]
        detail = "; ".join(faults).replace("body: Value error, ", "")
        return JSONResponse({"detail": detail.encode(errors="replace").decode()}, 422)

    @app.post("/api/session", status_code=204)
    def sign_in(
        token: Annotated[str, Body(embed=True)], request: Request, response: Response
    ) -> None:
        """Trades the token for a cookie, for browsers."""
        if not access.accepts(token):
            raise HTTPException(401, "that is not the token")
        secure = request.url.scheme == "https"
        response.set_cookie(
            access.cookie_name, access.cookie, httponly=True, samesite="strict", secure=secure
        )

    return app
