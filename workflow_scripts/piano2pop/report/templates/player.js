// A .player holds a roll, a play button, and a button for each clip. Choosing a clip keeps the play position.
// A clip's button sends "clipplayed" or "clipfailed" up the page, once it is known whether the clip plays.
const ARROW_STEP_S = 2;
const SHORTEST_REST_S = 3;  // With less than this left, there is too little to compare, so a switch starts again at 0.

const audio = new Audio();  // The players share it, so that only one clip plays at a time.
const downloads = new Map();  // For each file of the current player, the address of its copy in memory.
let current = null;  // The player that is using the audio element.
let loading = null;  // While a clip loads, this is the AbortController that gives it up.

const chosenClip = (player) => player.querySelector('[aria-pressed="true"]');
const lengthOf = (player) => Number(player.dataset.length);
const isLoaded = (player) => player === current && !loading && audio.readyState > 0;

function positionOf(player) {
  if (!isLoaded(player)) return player.position;
  return audio.ended ? 0 : audio.currentTime;
}

function show(player) {
  const position = positionOf(player);
  player.querySelector(".head").setAttribute("transform", `translate(${(1000 * position) / lengthOf(player)})`);
  player.querySelector(".seek").value = position;
  let label = "Play";
  if (player === current && loading) label = "Loading…";
  if (isLoaded(player) && !audio.paused) label = "Pause";
  const button = player.querySelector(".play");
  if (button.textContent !== label) button.textContent = label;
}

// Silences the current player, which remembers its position.
function stop() {
  if (!current) return;
  current.position = positionOf(current);
  loading?.abort();
  loading = null;
  audio.removeAttribute("src");
  audio.load();
  show(current);
}

function forgetDownloads() {
  for (const address of downloads.values()) URL.revokeObjectURL(address);
  downloads.clear();
}

// A browser cannot seek in a file whose server ignores Range requests, as Python's http.server does. It can always
// seek in a copy in memory. A page on disk needs no such copy, and is not allowed to fetch one.
async function seekableAddress(file, signal) {
  if (location.protocol === "file:") return file;
  if (downloads.has(file)) return downloads.get(file);
  try {
    const response = await fetch(file, { signal, cache: "reload" });  // The browser may have cached a damaged copy.
    if (!response.ok) return file;
    downloads.set(file, URL.createObjectURL(await response.blob()));
    return downloads.get(file);
  } catch {
    return file;  // Some hosts forbid a fetch and still let a clip play. If it does not, the audio element says so.
  }
}

async function load(player) {
  stop();
  if (player !== current) forgetDownloads();
  current = player;
  loading = new AbortController();
  const { signal } = loading;
  player.querySelector(".problem").textContent = "";
  show(player);
  const address = await seekableAddress(chosenClip(player).dataset.file, signal);
  if (!signal.aborted) audio.src = address;
}

function play() {
  // A refusal leaves the button at "Play", and a clip that cannot be played also raises the "error" event below.
  audio.play().catch(() => show(current));
}

audio.addEventListener("loadedmetadata", () => {
  loading = null;
  audio.currentTime = current.position;
  play();
});

audio.addEventListener("playing", () => chosenClip(current).dispatchEvent(new Event("clipplayed", { bubbles: true })));

audio.addEventListener("error", () => {
  stop();
  forgetDownloads();  // Another try must not be given the same damaged copy.
  const clip = chosenClip(current);
  current.querySelector(".problem").textContent =
    `“${clip.textContent}” could not be played: ${clip.dataset.file} is missing, damaged or out of reach. Press Play to try again.`;
  clip.dispatchEvent(new Event("clipfailed", { bubbles: true }));
});

function choose(player, clip) {
  for (const other of player.querySelectorAll("[data-file]")) other.setAttribute("aria-pressed", other === clip);
  if (clip.dataset.roll !== undefined) player.querySelector(".notes").setAttribute("d", clip.dataset.roll);
  const caption = player.querySelector(".chosen");  // The study has one, since a clip's button can be out of view.
  if (caption) caption.textContent = `Now: ${clip.textContent}`;
}

function seek(player, seconds) {
  player.position = Math.min(Math.max(seconds, 0), lengthOf(player));
  if (isLoaded(player)) audio.currentTime = player.position;
  show(player);
}

function switchTo(player, clip) {
  stop();
  const shortestRest = Math.min(SHORTEST_REST_S, lengthOf(player) / 2);
  if (lengthOf(player) - player.position < shortestRest) player.position = 0;
  choose(player, clip);
  load(player);
}

function playOrPause(player) {
  if (player === current && loading) stop();
  else if (!isLoaded(player)) load(player);
  else if (audio.paused) play();
  else audio.pause();
}

// Puts a player back as it is when the page opens.
function reset(player) {
  if (player === current) stop();
  choose(player, player.querySelector("[data-file]"));
  player.querySelector(".problem").textContent = "";
  seek(player, 0);
}

// The slider's own step is a tenth of a second, which a playing clip makes up as fast as the key can be pressed.
function seekByArrow(player, event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;  // These are the browser's shortcuts.
  if (event.target.type === "radio") return;  // There, the arrows choose a rating.
  let direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.target.matches(".seek")) direction ??= { ArrowDown: -1, ArrowUp: 1 }[event.key];
  if (!direction) return;
  event.preventDefault();
  seek(player, positionOf(player) + direction * ARROW_STEP_S);
}

for (const player of document.querySelectorAll(".player")) {
  reset(player);
  for (const clip of player.querySelectorAll("[data-file]")) clip.onclick = () => switchTo(player, clip);
  player.onkeydown = (event) => seekByArrow(player, event);
  player.querySelector(".play").onclick = () => playOrPause(player);
  player.querySelector(".seek").oninput = (event) => seek(player, Number(event.target.value));
  player.querySelector("svg").onclick = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    seek(player, ((event.clientX - box.left) / box.width) * lengthOf(player));
  };
}

for (const event of ["timeupdate", "play", "pause", "ended"]) audio.addEventListener(event, () => show(current));
// "timeupdate" comes only a few times a second, which would make the play head jump.
setInterval(() => {
  if (!audio.paused) show(current);
}, 50);
