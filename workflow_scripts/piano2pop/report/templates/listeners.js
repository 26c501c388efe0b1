// The listeners of one study in this browser, and their ratings. Nothing here deletes a rating.
//
// Each rating has an entry of its own, so no tab ever writes back a stale copy of another tab's ratings.
// The entries' names follow "piano2pop-STUDY":
//   (nothing)                     The current listener and their order of clips, as JSON.
//   /order/LISTENER               A listener's order of clips, as JSON.
//   /played/LISTENER/CLIP         The time at which the clip last started to play, in ISO 8601.
//   /rating/LISTENER/CLIP/SCALE   A rating from 1 to 5.
//   /copied/LISTENER/CLIP/SCALE   The value last copied from the first entry. See copyOlderRatings.
//   /saved/LISTENER               The ratings as they were when they were last saved to a file.
const store = new Store(`piano2pop-${head.study}`);
const CURRENT = "";
const random = () => crypto.getRandomValues(new Uint32Array(1))[0];

// Returns { listener, order, ratings }, or null if there is no listener yet or the entry is damaged.
function currentRecord() {
  try {
    const record = JSON.parse(store.get(CURRENT));
    if (typeof record.listener === "string" && record.order && record.ratings) return record;
    return null;
  } catch {
    return null;
  }
}

// An order gives each of the files a random rank. Release 0.2.0 stored only the current listener's.
function setCurrentListener(files, listener = `${random().toString(36)}${random().toString(36)}`) {
  let order;
  try {
    order = JSON.parse(store.get(`/order/${listener}`));
  } catch {
    order = Object.fromEntries(files.map((file) => [file, random()]));
  }
  store.set(CURRENT, JSON.stringify({ listener, order, ratings: {} }));
  return listener;
}

function copyOrder({ listener, order }) {
  if (store.get(`/order/${listener}`) !== JSON.stringify(order)) store.set(`/order/${listener}`, JSON.stringify(order));
}

function recordPlayback(listener, clip) {
  store.set(`/played/${listener}/${clip}`, new Date().toISOString());
}

function hasPlayed(listener, clip) {
  return store.get(`/played/${listener}/${clip}`) !== undefined;
}

// Maps each listener who has played or rated a clip to the time of their last playback, or to "" if none is recorded.
function getListeners() {
  const listeners = new Map();
  for (const name of store.names()) {
    const [, kind, listener] = name.split("/");
    if (kind !== "played" && kind !== "rating") continue;
    const times = [listeners.get(listener) ?? "", kind === "played" ? store.get(name) : ""];
    listeners.set(listener, times.sort().at(-1));
  }
  return listeners;
}

function rate(listener, clip, scale, value) {
  store.set(`/rating/${listener}/${clip}/${scale}`, String(value));
}

// Pages made by earlier releases keep all ratings inside the current listener's entry, and one may still be open.
// Each value is copied only once, so that it does not undo a change that was made here afterwards.
function copyOlderRatings({ listener, ratings }) {
  for (const [clip, scales] of Object.entries(ratings)) {
    for (const [scale, value] of Object.entries(scales)) {
      const copied = `/copied/${listener}/${clip}/${scale}`;
      if (store.get(copied) !== String(value)) {
        rate(listener, clip, scale, value);
        store.set(copied, String(value));
      }
    }
  }
}

// Returns the ratings by listener, then by clip, then by scale.
function allRatings() {
  const ratings = {};
  for (const name of store.names()) {
    const [, kind, listener, clip, scale] = name.split("/");
    if (kind === "rating") {
      ratings[listener] ??= {};
      ratings[listener][clip] ??= {};
      ratings[listener][clip][scale] = Number(store.get(name));
    }
  }
  return ratings;
}

function isSaved(listener, ratings) {
  return store.get(`/saved/${listener}`) === JSON.stringify(ratings);
}

// Downloads the file that evaluation/opinions.py reads, and returns its name.
function saveAnswers(listener) {
  store.read();  // A listener's last file is the one that counts, so it must hold the other tabs' ratings too.
  const ratings = allRatings()[listener] ?? {};
  const answers = { ...head, listener, saved: new Date().toISOString(), ratings };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(answers, null, 1)], { type: "application/json" }));
  link.download = `answers-${listener}.json`;
  link.click();
  store.set(`/saved/${listener}`, JSON.stringify(ratings));
  return link.download;
}
