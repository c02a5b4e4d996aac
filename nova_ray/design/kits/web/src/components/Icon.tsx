import * as icons from "lucide-react";
import { useContext } from "react";
import { Brand } from "./brand";

const TOPICS: [icons.LucideIcon, RegExp][] = [
  [icons.Dumbbell, /\b(workout|fitness|strength|gym|exercise|training|lift|muscle)/i],
  [icons.Footprints, /\b(step|walk|run\b|running|jog|hik|trail|cardio)/i],
  [icons.Bike, /\b(cycl|bike)/i],
  [icons.Moon, /\b(sleep|night|rest\b|recover|bed)/i],
  [icons.HeartPulse, /\b(heart|health|pulse|wellness|patient)/i],
  [icons.Flower2, /\b(yoga|meditat|mindful|spa\b|relax|stretch|breath|flower|zen)/i],
  [icons.Apple, /\b(nutrition|fruit|diet|apple|snack|calori|banana|berr)/i],
  [icons.Salad, /\b(salad|vegetable|veggie|vegan)/i],
  [icons.Pizza, /\b(pizza|topping)/i],
  [icons.CakeSlice, /\b(cake|dessert|sweet|fudge|chocolate|brownie|muffin|frosting)/i],
  [icons.Cookie, /\b(cookie|biscuit|treat)/i],
  [icons.Croissant, /\b(bread|bak(e|ing)|pastr|dough|breakfast)/i],
  [icons.IceCreamCone, /\b(ice cream|smoothie|frozen)/i],
  [icons.Coffee, /\b(coffee|tea\b|caf[eé])/i],
  [icons.Wine, /\b(wine|cocktail|bar\b)/i],
  [icons.Fish, /\b(fish|salmon|seafood)/i],
  [icons.Utensils, /\b(meal|dining|dinner|lunch|restaurant|food|menu|chicken|pasta)/i],
  [icons.ChefHat, /\b(recipe|cook|kitchen|chef|ingredient)/i],
  [icons.Droplets, /\b(water|hydrat|humid|rain)/i],
  [icons.Waves, /\b(swim|ocean|sea\b|beach|lake|pool)/i],
  [icons.Mountain, /\b(mountain|peak|alpine|summit|ski|climb)/i],
  [icons.Trees, /\b(forest|park|tree|nature|outdoor)/i],
  [icons.Sprout, /\b(plant|garden|grow|seed)/i],
  [icons.CloudSun, /\b(weather|forecast|climate|cloud|wind|temperature)/i],
  [icons.BedDouble, /\b(room|suite|hotel|stay|cabin|lodge|guest)/i],
  [icons.Plane, /\b(flight|travel|trip|fly|airport)/i],
  [icons.Drone, /\b(drone)/i],
  [icons.Truck, /\b(deliver|fleet|ship|vehicle|logistic)/i],
  [icons.Package, /\b(order|parcel|package|inventory|stock|payload|product)/i],
  [icons.Route, /\b(route|navigat|path|journey|itinerar)/i],
  [icons.MapPin, /\b(map|location|place|destination|zone)/i],
  [icons.BatteryCharging, /\b(batter|charg|power|energy)/i],
  [icons.Wrench, /\b(maintenance|repair|tool|service)/i],
  [icons.Radar, /\b(monitor|status|signal|sensor|live)/i],
  [icons.TriangleAlert, /\b(alert|warning|incident|error|risk)/i],
  [icons.Bell, /\b(remind|notif)/i],
  [icons.ShieldCheck, /\b(secur|safe|privacy|protect)/i],
  [icons.CalendarDays, /\b(calendar|schedule|booking|book now|reserv|event|meeting|appointment|date)/i],
  [icons.BookOpen, /\b(book|read|novel|chapter|stor(y|ies)|librar|author)/i],
  [icons.GraduationCap, /\b(learn|lesson|course|study|class|school|quiz)/i],
  [icons.PenLine, /\b(writ|journal|diary|note|log\b)/i],
  [icons.MessageCircle, /\b(discuss|chat|message|comment|contact|question)/i],
  [icons.Star, /\b(review|rating|favou?rite|featured|best)/i],
  [icons.Users, /\b(team|member|club|people|community|friend|famil|customer)/i],
  [icons.UserRound, /\b(profile|account|about)/i],
  [icons.Wallet, /\b(budget|money|expense|pay|financ|bank|saving|price|invoice)/i],
  [icons.ShoppingBag, /\b(shop|store|cart|buy|offer)/i],
  [icons.Music, /\b(music|song|playlist|audio|album)/i],
  [icons.Camera, /\b(photo|galler|camera|video|film)/i],
  [icons.Palette, /\b(art\b|design|colou?r|paint|craft)/i],
  [icons.Gamepad2, /\b(game|play\b)/i],
  [icons.PawPrint, /\b(pet|dog|cat\b|animal)/i],
  [icons.Trophy, /\b(achiev|reward|badge|milestone|challenge|award)/i],
  [icons.Target, /\b(goal|habit|target)/i],
  [icons.ListChecks, /\b(task|to-?do|plan|checklist|list)/i],
  [icons.TrendingUp, /\b(progress|trend|analytic|report|stat|insight|performance)/i],
  [icons.Clock, /\b(time|history|hour)/i],
  [icons.Lightbulb, /\b(tip|idea|help|guide)/i],
  [icons.Search, /\b(search|discover|explore|browse)/i],
  [icons.Settings, /\b(setting|preference|config)/i],
  [icons.LayoutDashboard, /\b(dashboard|overview|today)/i],
  [icons.House, /\b(home|house)/i],
];

/** The icon of the first topic that a text mentions, or else that of the product. */
export function Icon({ about }: { about: string }) {
  const { name, tagline, routes } = useContext(Brand);
  const text = [
    about,
    name.replace(/(?<=[a-z])(?=[A-Z])/g, " "),
    tagline,
    ...routes.map((route) => route.purpose),
  ].join(" ");
  const found = TOPICS.map(([icon, words]) => ({ icon, at: text.search(words) })).filter(({ at }) => at >= 0);
  const Chosen = found.toSorted((a, b) => a.at - b.at)[0]?.icon ?? icons.Sparkles;
  return <Chosen aria-hidden />;
}
