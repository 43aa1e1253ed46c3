package cost

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/awsauth"
)

const (
	// priceListRegion serves the prices of all regions.
	priceListRegion = "us-east-1"
	maxPages        = 10
)

// OnDemand asks AWS's price list what an EC2 instance with Linux costs in a region.
func OnDemand(ctx context.Context, instanceType, region string) (Price, error) {
	settings, err := awsauth.Load(ctx, priceListRegion)
	if err != nil {
		return Price{}, err
	}
	if settings.OnlyEC2IsRedirected(ctx, "pricing") {
		return Price{}, errors.New("EC2 has an address of its own, so the price list needs AWS_ENDPOINT_URL_PRICING")
	}
	in := map[string]any{
		"ServiceCode": "AmazonEC2", "FormatVersion": "aws_v1", "Filters": filtersFor(instanceType, region),
	}
	var prices []float64
	for range maxPages {
		page, err := settings.Call(ctx, "pricing", "AWSPriceListService.GetProducts", in)
		if err != nil {
			return Price{}, err
		}
		for _, product := range page.Get("PriceList").Array() {
			prices = append(prices, hourlyPrices(product)...)
		}
		if page.Get("NextToken").Str == "" {
			break
		}
		in["NextToken"] = page.Get("NextToken").Str
	}
	slices.Sort(prices)
	prices = slices.Compact(prices)
	if len(prices) != 1 {
		return Price{}, fmt.Errorf("the price list has %d prices of %s in %s", len(prices), instanceType, region)
	}
	return Price{PerHour: prices[0]}.From("AWS's price list for "+region, time.Now()), nil
}

// filtersFor leaves out the products for other systems, dedicated hosts, reservations and Capacity Blocks.
func filtersFor(instanceType, region string) []map[string]string {
	var filters []map[string]string
	for field, value := range map[string]string{
		"instanceType": instanceType, "regionCode": region, "operatingSystem": "Linux", "tenancy": "Shared",
		"preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
	} {
		filters = append(filters, map[string]string{"Type": "TERM_MATCH", "Field": field, "Value": value})
	}
	return filters
}

// hourlyPrices returns those above 0 of a product, which is a text that holds JSON.
func hourlyPrices(product gjson.Result) []float64 {
	var prices []float64
	for _, term := range gjson.Get(product.Str, "terms.OnDemand").ForEach {
		for _, dimension := range term.Get("priceDimensions").ForEach {
			usd := dimension.Get("pricePerUnit.USD").Float()
			if dimension.Get("unit").Str == "Hrs" && usd > 0 {
				prices = append(prices, usd)
			}
		}
	}
	return prices
}
