// What every page needs: asking for the token, and showing the errors that nothing caught.
import { ApiError, report, request } from "./api.js";
import { $, instead } from "./common.js";

document.body.insertAdjacentHTML(
  "beforeend",
  `<dialog id="sign-in">
    <form class="fields">
      <label class="wide">This server needs its token <input id="token" type="password" required></label>
      <p id="sign-in-error" class="wide error" role="alert"></p>
      <button class="primary">Sign in</button>
    </form>
  </dialog>`,
);

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError) event.preventDefault();
  report(event.reason);
});

$("sign-in").onsubmit = instead(async () => {
  try {
    await request("session", "POST", { token: $("token").value });
    location.reload();
  } catch (error) {
    $("sign-in-error").textContent = error.status === 401 ? "That is not the token." : error.message;
  }
});
// There is nothing behind the dialog to go back to.
$("sign-in").oncancel = (event) => event.preventDefault();
$("sign-in").onclose = () => $("sign-in").showModal();
