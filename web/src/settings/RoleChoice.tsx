import type { Role } from "../api/types";
import { Choice } from "../ui/Fields";

const ROLES: [Role, string][] = [
  ["viewer", "Viewer: reads"],
  ["member", "Member: also starts and steers agents"],
  ["admin", "Admin: also manages everything"],
];

export function RoleChoice({ initial, highest = "admin" }: { initial: Role; highest?: Role }) {
  const offered = ROLES.slice(0, ROLES.findIndex(([role]) => role === highest) + 1);
  return (
    <Choice label="Role" name="role" defaultValue={initial}>
      {offered.map(([role, label]) => (
        <option key={role} value={role}>
          {label}
        </option>
      ))}
    </Choice>
  );
}
