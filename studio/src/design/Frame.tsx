import { useEffect, useRef, useState } from "react";
import type { Scene } from "./prototype";

export interface Device {
  width: number;
  height: number;
  safe?: [number, number];
  kind: string;
}

/** In CSS pixels, with the insets of the status bar and the home indicator. */
export const DEVICES: Record<string, Device> = {
  Desktop: { width: 1280, height: 800, safe: [0, 0], kind: "desktop" },
  iPhone: { width: 393, height: 852, safe: [59, 34], kind: "iphone" },
  iPad: { width: 820, height: 1180, safe: [24, 20], kind: "ipad" },
  Android: { width: 412, height: 915, safe: [40, 24], kind: "android" },
};
const TALLEST = 720;

/** The prototype has an origin of its own, and so reaches neither the studio nor its key. */
export function Frame({
  title,
  device,
  scene,
  inert,
}: {
  title: string;
  device: Device;
  scene: Scene;
  inert?: boolean;
}) {
  const [room, frame] = [useRef<HTMLDivElement>(null), useRef<HTMLIFrameElement>(null)];
  const [width, setWidth] = useState(0);
  const tell = () => frame.current?.contentWindow?.postMessage({ ...scene, safe: device.safe }, "*");
  useEffect(tell, [scene.design, scene.page, JSON.stringify(scene.picks), device]);
  useEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    observer.observe(room.current!);
    return () => observer.disconnect();
  }, []);
  const scale = Math.min(width / device.width, TALLEST / device.height, 1);
  return (
    <div ref={room} className={`room ${device.kind}`} inert={inert}>
      <div className="device" style={{ width: device.width * scale, height: device.height * scale }}>
        <iframe
          ref={frame}
          title={title}
          src="/prototype"
          sandbox="allow-scripts allow-forms"
          onLoad={tell}
          width={device.width}
          height={device.height}
          style={{ transform: `scale(${scale})` }}
        />
      </div>
    </div>
  );
}
