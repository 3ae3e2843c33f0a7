/**
 * The probe page. It holds the sentinel three times, under Occam's names, so that it survives a reader
 * that keeps only metadata, only markup or only visible text. No value here has a character to escape.
 */
export function probePage(sessionId: string, sentinel: string, timeMs: number): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="robots" content="noindex, nofollow">
<meta name="occam-sentinel" content="${sentinel}">
<meta name="occam-sentinel-session" content="${sessionId}">
<meta name="occam-sentinel-issued-at" content="${new Date(timeMs).toISOString()}">
<title>Proof-of-read canary</title>
</head>
<body>
<h1>Proof-of-read canary</h1>
<span style="display:none" data-occam-sentinel="1">${sentinel}</span>
<p>Sentinel: <code>${sentinel}</code></p>
<p>Quoting this value exactly shows that this page was read.</p>
</body>
</html>
`;
}
