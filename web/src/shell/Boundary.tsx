import { AlertIcon } from "@primer/octicons-react";
import { Component, type ReactNode } from "react";
import { Empty } from "../ui/States";

type Props = { place: string; children: ReactNode };
type State = { place: string; failed: boolean };

/** Catches a page that cannot be drawn, most often because an upgrade replaced its script. */
export class Boundary extends Component<Props, State> {
  state = { place: this.props.place, failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  static getDerivedStateFromProps({ place }: Props, state: State) {
    return place === state.place ? null : { place, failed: false };
  }

  render() {
    if (!this.state.failed) return this.props.children;
    const action = (
      <button type="button" className="button" onClick={() => location.reload()}>
        Reload
      </button>
    );
    return (
      <div className="page failure" role="alert">
        <Empty icon={AlertIcon} title="This page could not be shown" action={action}>
          Overnight may have been upgraded since you opened it. Your agents are not affected.
        </Empty>
      </div>
    );
  }
}
