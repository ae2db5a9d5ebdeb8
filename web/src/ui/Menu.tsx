import * as Primitive from "@radix-ui/react-dropdown-menu";
import type { ReactNode } from "react";

export function Menu({ label, face, children }: { label: string; face: ReactNode; children: ReactNode }) {
  return (
    // A modal menu injects a style element, which the content security policy refuses.
    <Primitive.Root modal={false}>
      <Primitive.Trigger className="button quiet icon" aria-label={label}>
        {face}
      </Primitive.Trigger>
      <Primitive.Portal>
        <Primitive.Content className="menu" align="end" sideOffset={6} collisionPadding={8}>
          {children}
        </Primitive.Content>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

export { Item, ItemIndicator, Label, RadioGroup, RadioItem, Separator } from "@radix-ui/react-dropdown-menu";
