export function heading(text: string): void {
  console.log(`\n${text}\n`);
}

export function say(line: string): void {
  console.log(line && `   ${line}`);
}

export function insist(condition: boolean, claim: string): asserts condition {
  if (!condition) throw new Error(`the demo failed to show that ${claim}`);
}
