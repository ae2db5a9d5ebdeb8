export const signed = (number: number) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;
export const percent = (share: number) => `${Math.round(100 * share)}%`;
