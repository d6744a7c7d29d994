// Sends a large file in pieces. The server counts what it has, so a lost connection or a reload costs one piece.

import { api } from "./api.js";

export const LARGEST_IN_ONE_PIECE = 16e6;
const UPLOADS = "/api/v1/uploads/";
const PIECE_BYTES = 4 * 2 ** 20;
const SAMPLE_BYTES = 2 ** 16;
const RETRY_MS = [1000, 2000, 5000, 10_000, 30_000, 30_000, 60_000, 60_000];

export const unfinishedUploads = async () => (await api("GET", UPLOADS)).results;
export const forget = (upload) => api("DELETE", `${UPLOADS}${upload.id}/`);

/** Tells this file from another of the same name and size, without reading all of it. */
export async function keyOf(file) {
  const ends = new Blob([file.slice(0, SAMPLE_BYTES), file.slice(-SAMPLE_BYTES)]);
  // crypto.subtle is missing on a site without HTTPS.
  const sum = new Uint8Array(await ends.arrayBuffer()).reduce((hash, byte) => (Math.imul(hash, 31) + byte) | 0, 0);
  return `${file.lastModified}:${sum}`;
}

/** Gives the image's result. `onStart` gets the upload, and `onProgress` the share sent and perhaps a sentence. */
export async function sendInPieces(file, details, { onStart, onProgress }) {
  const announced = { ...details, name: file.name, size: file.size, key: await keyOf(file) };
  let { id, received } = await api("POST", UPLOADS, announced);
  onStart({ id });
  for (let failures = 0; ; ) {
    const whole = received === file.size;
    onProgress(received / file.size, whole ? "The server is checking the file." : "");
    try {
      if (whole) return await api("POST", `${UPLOADS}${id}/finish/`, undefined, { timeout: 3_600_000 });
      const body = new FormData();
      body.append("offset", received);
      body.append("piece", file.slice(received, received + PIECE_BYTES));
      ({ received } = await api("POST", `${UPLOADS}${id}/pieces/`, body));
      failures = 0;
    } catch (error) {
      if (error.body?.code === "out_of_step") received = error.body.received;
      else if (!error.passing || failures === RETRY_MS.length) throw error;
      else {
        onProgress(received / file.size, `${error.message} Trying again.`);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS[failures++]));
      }
    }
  }
}
