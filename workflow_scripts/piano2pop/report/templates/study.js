// The study's page. It shows either the listener chooser, or the questionnaire with one listener's order and ratings.
const byId = (id) => document.getElementById(id);
const every = (selector, within = document) => [...within.querySelectorAll(selector)];
const files = every("[data-file]").map((clip) => clip.dataset.file);
const unanswered = () => every(".scale").filter((question) => !question.querySelector(":checked"));
const getClipId = (clip) => clip.querySelector("[data-clip]").dataset.clip;
const failedClips = new Set();  // The .clip elements whose last load failed in this tab.
let shownListener = null;  // It is null while the chooser is shown.
let isPointerInput = false;  // Whether the last input came from a pointer, and not from the keyboard.
let lastQuestion = null;  // "Next unanswered" goes on from here.

function arrange(parent, order, name) {
  const rank = (child) => order[child.querySelector("[data-file]").dataset.file] ?? 0;
  const children = [...parent.children].sort((a, b) => rank(a) - rank(b));
  children.forEach((child, index) => name(parent.appendChild(child), index + 1));
}

function showListener({ listener, order }) {
  arrange(document.querySelector("main"), order, (part, number) => {
    part.querySelector("h2").textContent = `Part ${number}`;
    part.dataset.number = number;
    reset(part);
  });
  for (const clips of every(".clips")) {
    arrange(clips, order, (clip, number) => (clip.querySelector("button").textContent = `Version ${number}`));
  }
  byId("listener-id").textContent = listener;
}

// Shows the questionnaire of `listener`, or the chooser if `listener` is null.
function switchView(listener) {
  shownListener = listener;
  lastQuestion = null;
  stop();
  byId("warning").close();
  byId("saved").textContent = "";
  document.body.classList.remove("marking");
  if (listener) showListener(currentRecord());
  byId("chooser").hidden = listener !== null;
  byId("questionnaire").hidden = listener === null;
  byId(listener ? "questionnaire" : "chooser").focus();
  scrollTo(0, 0);
  refresh();
}

// Starts a new listener if `listener` is undefined.
function selectListener(listener) {
  syncStorage();  // This copies the order and any ratings out of the entry that is about to be replaced.
  switchView(setCurrentListener(files, listener));
}

function renderChooser(ratings) {
  const rows = new Map(every("li", byId("chooser")).map((row) => [row.dataset.listener, row]));
  for (const [listener, lastPlayback] of getListeners()) {
    // A row is made only once, since replacing it would take the keyboard's focus from its button.
    let row = rows.get(listener);
    if (!row) {
      row = byId("listener-row").content.firstElementChild.cloneNode(true);
      row.dataset.listener = listener;
      row.querySelector(".continue").onclick = () => selectListener(listener);
      row.querySelector(".save").onclick = () => save(listener);
      byId("chooser").querySelector("ul").append(row);
    }
    const ownRatings = ratings[listener] ?? {};
    const details = [`${Object.values(ownRatings).flatMap(Object.values).length} of ${every(".scale").length}`];
    details.push(isSaved(listener, ownRatings) ? "saved" : "not saved yet");
    const format = { dateStyle: "medium", timeStyle: "short" };
    if (lastPlayback) details.push(`last listened ${new Date(lastPlayback).toLocaleString([], format)}`);
    row.querySelector("span").textContent = `Listener ${listener}: ${details.join(", ")}`;
  }
}

// A version can be rated once it has played, unless its last load failed. Ratings that it already has are kept.
function renderQuestionnaire(ratings) {
  for (const clip of every(".clip")) {
    const clipId = getClipId(clip);
    // Release 0.2.0 recorded no playback, so a rating counts as one.
    const canRate = (hasPlayed(shownListener, clipId) || clipId in ratings) && !failedClips.has(clip);
    clip.querySelector(".unplayed").hidden = canRate;
    for (const radio of every("[data-scale]", clip)) {
      radio.disabled = !canRate;
      radio.checked = ratings[clipId]?.[radio.dataset.scale] === Number(radio.value);
    }
  }
  const [questions, open] = [every(".scale"), unanswered()];
  for (const question of questions) question.classList.toggle("unanswered", open.includes(question));
  byId("progress").textContent = `${questions.length - open.length} of ${questions.length}`;
  byId("onward").disabled = open.length === 0;
}

// Reads the browser's storage, which other tabs may have changed, and returns the current listener's id.
function syncStorage() {
  store.read();
  if (!currentRecord()) setCurrentListener(files);
  const record = currentRecord();
  copyOrder(record);
  copyOlderRatings(record);
  return record.listener;
}

function refresh() {
  const currentListener = syncStorage();
  if (shownListener !== null && shownListener !== currentListener) {  // Another tab has changed the listener.
    switchView(null);
    return;
  }
  const ratings = allRatings();
  renderQuestionnaire(ratings[shownListener] ?? {});
  renderChooser(ratings);
  for (const notice of every(".no-storage")) notice.hidden = store.outlastsThisTab();
}

// Whoever opens the page may be another person, so no stored rating is shown until they have chosen a listener.
function openStudy() {
  const currentListener = syncStorage();
  switchView(getListeners().size === 0 ? currentListener : null);
}

// Saving returns to the chooser, since the next person may find the page still open.
function save(listener) {
  const fileName = saveAnswers(listener);
  if (shownListener === null) refresh();
  else switchView(null);
  byId("saved").textContent = `Saved as ${fileName}, in this browser's downloads. Please send that file to whoever asked you.`;
}

function saveOrWarn() {
  refresh();
  if (shownListener === null) return;
  const open = unanswered();
  if (open.length === 0) {
    save(shownListener);
    return;
  }
  const parts = new Set(open.map((question) => question.closest(".player").dataset.number));
  const where = `${parts.size === 1 ? "part" : "parts"} ${new Intl.ListFormat("en-GB").format(parts)}`;
  const count = open.length === 1 ? "1 question is" : `${open.length} questions are`;
  byId("missing").textContent = `${count} unanswered, in ${where}.`;
  document.body.classList.add("marking");
  byId("warning").showModal();
}

// Goes to the first unanswered question after `previous`, or to the first of all if none comes after it.
function goToUnanswered(previous) {
  const [questions, open] = [every(".scale"), unanswered()];
  if (open.length === 0) return;
  lastQuestion = open.find((question) => questions.indexOf(question) > questions.indexOf(previous)) ?? open[0];
  document.body.classList.add("marking");
  // The questions on a clip that has not played are disabled, so its button takes the focus.
  const target = lastQuestion.querySelector(":enabled") ?? lastQuestion.closest(".clip").querySelector("button");
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: "center" });
}

function updatePlaybackState({ type, target }) {
  const clip = target.closest(".clip");
  if (!clip || shownListener === null) return;  // The reference has no questions.
  if (type === "clipfailed") {
    failedClips.add(clip);
  } else {
    failedClips.delete(clip);
    recordPlayback(shownListener, getClipId(clip));
  }
  refresh();
}

// Arrow keys change a focused radio button. Pointer users press them to seek or scroll, so their focus goes to its group.
function redirectPointerFocus({ target }) {
  if (isPointerInput && target.type === "radio") target.closest(".scale").focus({ preventScroll: true });
}

// To the browser, a control is in view even when a part's controls or the footer cover it.
// Their heights change with their messages and the text size, so they are measured each time.
function uncover(control) {
  if (control.closest("footer, dialog, #chooser")) return;
  const margin = 8;
  const top = (control.closest(".player")?.querySelector(".controls").offsetHeight ?? 0) + margin;
  const bottom = innerHeight - document.querySelector("footer").offsetHeight - margin;
  const box = (control.closest(".scale") ?? control).getBoundingClientRect();
  if (box.bottom > bottom) scrollBy(0, box.bottom - bottom);
  else if (box.top < top) scrollBy(0, box.top - top);
}

// A part's controls stay in view at the top, so they are uncovered by bringing them out from under the footer.
function uncoverControls(controls) {
  const box = controls.getBoundingClientRect();
  const bottom = innerHeight - document.querySelector("footer").offsetHeight;
  if (box.bottom > bottom) scrollBy(0, box.bottom - bottom);
}

for (const radio of every("[data-scale]")) {
  radio.onchange = () => {
    rate(shownListener, radio.dataset.clip, radio.dataset.scale, radio.value);
    lastQuestion = radio.closest(".scale");
    refresh();
  };
}
byId("save").onclick = saveOrWarn;
byId("onward").onclick = () => goToUnanswered(lastQuestion);
byId("to-first").onclick = () => {
  byId("warning").close();
  goToUnanswered(null);
};
byId("save-anyway").onclick = () => {
  byId("warning").close();
  save(shownListener);
};
byId("change-listener").onclick = () => switchView(null);
byId("new-listener").onclick = () => selectListener();

for (const type of ["clipplayed", "clipfailed"]) addEventListener(type, updatePlaybackState);
for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (isPointerInput = type === "pointerdown"), true);
for (const type of ["focusin", "click"]) addEventListener(type, redirectPointerFocus);
addEventListener("focusin", ({ target }) => {
  // Scrolling under a pointer would make its click land on another answer, so this is for the keyboard only.
  if (isPointerInput || target.tabIndex < 0) return;
  if (target.closest(".controls")) uncoverControls(target.closest(".controls"));
  else uncover(target);
});
addEventListener("storage", refresh);
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) openStudy();  // The Back button has restored the page.
});
addEventListener("beforeunload", (event) => {
  const unsaved = Object.entries(allRatings()).some(([listener, ratings]) => !isSaved(listener, ratings));
  if (unsaved && !store.outlastsThisTab()) event.preventDefault();
});
openStudy();
