package report

import (
	"fmt"
	"strconv"
	"strings"
)

// Count is a number and its noun, such as "1 pod" or "12,000 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number has its thousands set apart.
func Number(n int) string { return thousands(strconv.Itoa(n)) }

// Hourly is a price by the hour and by the month.
func Hourly(usd float64) string {
	return fmt.Sprintf("%s USD/h (%s USD a month)", Dollars(usd, 4), Dollars(usd*HoursPerMonth, 0))
}

// Dollars is an amount without its unit, such as "1,204.50".
func Dollars(amount float64, decimals int) string {
	digits, negative := strings.CutPrefix(fmt.Sprintf("%.*f", decimals, amount), "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	text := strings.TrimSuffix(thousands(whole)+"."+fraction, ".")
	if negative && strings.ContainsAny(digits, "123456789") {
		return "-" + text
	}
	return text
}

func thousands(digits string) string {
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// Percent writes a share of 1 as a whole percentage.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
