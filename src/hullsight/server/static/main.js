import { report } from "./api.js";
import { toast } from "./common.js";
import { hideHome, showHome } from "./home.js";
import { Results } from "./results.js";
import { Review } from "./review.js";
import "./session.js";

let review = null;

/** Replaces the job's entry in the history, or Back would lead to it and bounce off again. */
function leave(error) {
  if (error.status === 401) return;
  if (error.status === 404) toast("That job is no longer on the server.", "error");
  else report(error);
  location.replace("#");
}

async function route() {
  const { hash } = location;
  const jobId = hash.match(/^#(\w+)$/)?.[1];
  let results = null;
  try {
    results = jobId && (await Results.load(jobId));
  } catch (error) {
    if (location.hash === hash) leave(error);
    return;
  }
  if (location.hash !== hash) return;
  review?.close();
  review = null;
  if (!results) return showHome();
  hideHome();
  review = new Review(results, leave);
}

addEventListener("hashchange", route);
route();
